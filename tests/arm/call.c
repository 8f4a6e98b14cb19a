// Calls an emitted entry point some times. Usage: call LIBRARY STEPS FLUSH ARGUMENT...
// An argument is a whole number, or @FILE for an array that is changed in place.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMostArguments = 16, kFlushToZero = 1 << 24 };

typedef long long Word;
typedef int Entry(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                  Word);

static Word argument(const char* text) {
  if (text[0] != '@') return strtoll(text, NULL, 10);
  const int file = open(text + 1, O_RDWR);
  return (Word)mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(int count, char** words) {
  void* const library = dlopen(words[1], RTLD_NOW);
  if (library == NULL || count - 4 > kMostArguments)
    return fputs("no library, or too many arguments\n", stderr), 9;
  Entry* const entry = (Entry*)dlsym(library, "entry");
  Word a[kMostArguments] = {0};
  for (int i = 4; i < count; ++i) a[i - 4] = argument(words[i]);
  if (argument(words[3]) != 0) __asm__ volatile("msr fpcr, %0" : : "r"((Word)kFlushToZero));
  int status = 0;
  for (Word step = argument(words[2]); step > 0 && status == 0; --step)
    status = entry(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13],
                   a[14], a[15]);
  return status;
}

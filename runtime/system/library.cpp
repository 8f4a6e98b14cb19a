#include "system/library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <span>

namespace stencilc::system {

Library::Library(const std::vector<std::string>& candidates) {
  for (const std::string& path : candidates) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // A file that is there but lacks a dependency says the most.
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it per thread.
    if (failure_.empty() || access(path.c_str(), F_OK) == 0) failure_ = reason != nullptr ? reason : path;
  }
}

std::string Library::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* Library::symbol(const char* name) const { return dlsym(handle_, name); }

void Library::redirect(std::string_view import, void* replacement) const {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
  std::map<Elf64_Sxword, Elf64_Xword> tables;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry)
    tables[entry->d_tag] = entry->d_un.d_val;
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tables[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(tables[DT_STRTAB]);
  const auto page = static_cast<Elf64_Addr>(getpagesize());
  for (const Elf64_Rela& call : std::span(reinterpret_cast<const Elf64_Rela*>(tables[DT_JMPREL]),
                                          tables[DT_PLTRELSZ] / sizeof(Elf64_Rela))) {
    const Elf64_Addr slot = map->l_addr + call.r_offset;
    if (names + symbols[ELF64_R_SYM(call.r_info)].st_name == import &&
        mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) == 0)
      std::atomic_ref(*reinterpret_cast<void**>(slot)).store(replacement);
  }
}

std::vector<std::string> plugin_places(const char* variable, const std::string& file) {
  if (const std::string given = environment(variable); !given.empty()) return {given};
  const std::string own = own_folder();
  return {own + "/" + file, own + "/../lib/" + file, file};
}

std::string own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool in_library = map != nullptr && map->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(in_library ? map->l_name : "/proc/self/exe", ignored).parent_path();
}

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace stencilc::system

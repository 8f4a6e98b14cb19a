// Clang and ORC, in process and with no files.
#include "plugin.hpp"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/Basic/Version.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <dlfcn.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>

#ifdef __aarch64__
extern "C" double Sleef_exp_u10(double);
#endif

namespace stencilc::plugin {
namespace {

constexpr const char* kSourceName = "/kernel.cpp";

void give(Sink sink, llvm::StringRef text) { sink.append(sink.self, text.data(), text.size()); }

bool compile(const char* source, const char* const* arguments, std::size_t count, Sink out) {
  std::string messages;
  llvm::raw_string_ostream message_stream(messages);
  const auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile(kSourceName, 0, llvm::MemoryBuffer::getMemBuffer(source));
  std::vector<const char*> command(arguments, arguments + count);
  command.push_back(kSourceName);

#if LLVM_VERSION_MAJOR >= 21
  clang::DiagnosticOptions options;
  clang::TextDiagnosticPrinter printer(message_stream, options);
#else
  clang::TextDiagnosticPrinter printer(message_stream, new clang::DiagnosticOptions);
#endif
  clang::CompilerInstance clang;
#if LLVM_VERSION_MAJOR >= 22
  clang.setVirtualFileSystem(files);
  clang.createDiagnostics(&printer, false);
#elif LLVM_VERSION_MAJOR >= 20
  clang.createDiagnostics(*files, &printer, false);
#else
  clang.createDiagnostics(&printer, false);
#endif
  llvm::SmallString<0> object;
  bool compiled =
      clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), command, clang.getDiagnostics());
  if (compiled) {
#if LLVM_VERSION_MAJOR >= 22
    clang.createFileManager();
#else
    clang.createFileManager(files);
#endif
    clang.getDiagnostics().setIgnoreAllWarnings(true);
    clang.setVerboseOutputStream(message_stream);
    clang.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
    clang::EmitObjAction action;
    compiled = clang.ExecuteAction(action);
  }
  give(out, compiled ? object.str() : llvm::StringRef(messages));
  return compiled;
}

/// The library that has the vector forms of math functions.
const char* vector_math() {
#ifdef __aarch64__
  // The plugin is linked to it, under whatever name a package has given it.
  Dl_info sleef{};
  dladdr(reinterpret_cast<void*>(&Sleef_exp_u10), &sleef);
  return sleef.dli_fname;
#else
  return "libmvec.so.1";
#endif
}

struct Linker {
  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::string failure;
  std::mutex mutex;
  std::uint64_t modules = 0;

  Linker() {
    auto made = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
    if (!made) {
      failure = llvm::toString(made.takeError());
      return;
    }
    jit = std::move(*made);
    jit->getExecutionSession().setErrorReporter(
        [this](llvm::Error error) { failure = llvm::toString(std::move(error)); });
    for (const char* name : {vector_math(), "libm.so.6"}) {
      // LLVM's own loader would make the library's symbols global.
      void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
      if (handle == nullptr) continue;
      jit->getProcessSymbolsJITDylib()->addGenerator(
          std::make_unique<llvm::orc::DynamicLibrarySearchGenerator>(llvm::sys::DynamicLibrary(handle),
                                                                     '\0'));
    }
  }
};

/// Never destroyed, since modules may be dropped while the process ends.
Linker& linker() {
  static auto* const instance = new Linker;
  return *instance;
}

void* load(const char* object, std::size_t size, Sink error) {
  Linker& own = linker();
  const std::scoped_lock lock(own.mutex);
  if (!own.jit) {
    give(error, own.failure);
    return nullptr;
  }
  auto library = own.jit->createJITDylib("kernel" + std::to_string(own.modules++));
  llvm::Error failed =
      library ? own.jit->addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy({object, size}))
              : library.takeError();
  if (!failed) return &*library;
  give(error, llvm::toString(std::move(failed)));
  return nullptr;
}

void* symbol(void* module, const char* name, Sink error) {
  Linker& own = linker();
  const std::scoped_lock lock(own.mutex);
  auto address = own.jit->lookup(*static_cast<llvm::orc::JITDylib*>(module), name);
  if (address) return address->toPtr<void*>();
  give(error, llvm::toString(address.takeError()) + " " + std::exchange(own.failure, ""));
  return nullptr;
}

void unload(void* module) {
  Linker& own = linker();
  const std::scoped_lock lock(own.mutex);
  llvm::orc::ExecutionSession& session = own.jit->getExecutionSession();
  llvm::consumeError(session.removeJITDylib(*static_cast<llvm::orc::JITDylib*>(module)));
  session.getSymbolStringPool()->clearDeadEntries();
}

}  // namespace
}  // namespace stencilc::plugin

extern "C" __attribute__((visibility("default"))) const stencilc::plugin::Api* stencilc_clang_plugin() {
  using namespace stencilc::plugin;
  static const Api api = [] {
#define STENCILC_INITIALIZE(name)     \
  LLVMInitialize##name##TargetInfo(); \
  LLVMInitialize##name##Target();     \
  LLVMInitialize##name##TargetMC();   \
  LLVMInitialize##name##AsmPrinter(); \
  LLVMInitialize##name##AsmParser();  \
  LLVMInitialize##name##Disassembler()
  // Each architecture also compiles for the other, if LLVM was built with both.
#if LLVM_HAS_X86_TARGET
    STENCILC_INITIALIZE(X86);
#endif
#if LLVM_HAS_AARCH64_TARGET
    STENCILC_INITIALIZE(AArch64);
#endif
    static const std::string host = llvm::sys::getHostCPUName().str();
    return Api{
        kVersion,   "clang " CLANG_VERSION_STRING, host.c_str(), features, compile, load, symbol, unload,
        disassemble};
  }();
  return &api;
}

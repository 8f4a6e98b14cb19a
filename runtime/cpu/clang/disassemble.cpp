#include <llvm-c/Disassembler.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/FormatVariadic.h>

#include <array>

#include "plugin.hpp"

namespace stencilc::plugin {

bool disassemble(const char* object, std::size_t size, Sink out) {
  const auto give = [&](const std::string& text) { out.append(out.self, text.data(), text.size()); };
  auto file = llvm::object::ObjectFile::createELFObjectFile({{object, size}, "kernel"});
  if (!file) {
    give(llvm::toString(file.takeError()));
    return false;
  }
  // Arm's decoder knows only the extensions that it is told of.
  const char* const extensions = (*file)->getArch() == llvm::Triple::aarch64 ? "+all" : "";
  void* const decoder = LLVMCreateDisasmCPUFeatures((*file)->makeTriple().str().c_str(), "", extensions,
                                                    nullptr, 0, nullptr, nullptr);
  if (decoder == nullptr) {
    give("it is for another kind of processor");
    return false;
  }
  for (const llvm::object::ELFSymbolRef symbol : (*file)->symbols()) {
    if (symbol.getELFType() != llvm::ELF::STT_FUNC || symbol.getSize() == 0) continue;
    const auto section = llvm::expectedToOptional(symbol.getSection());
    if (!section || *section == (*file)->section_end()) continue;
    std::string code = llvm::expectedToOptional((*section)->getContents()).value_or("").str();
    const std::uint64_t first = llvm::expectedToOptional(symbol.getValue()).value_or(0);
    const std::uint64_t stop = std::min<std::uint64_t>(first + symbol.getSize(), code.size());
    give(llvm::demangle(llvm::expectedToOptional(symbol.getName()).value_or("")) + ":\n");
    for (std::uint64_t at = first; at < stop;) {
      std::array<char, 256> line{};
      const std::size_t length = LLVMDisasmInstruction(decoder, reinterpret_cast<std::uint8_t*>(&code[at]),
                                                       stop - at, at, line.data(), line.size());
      give(llvm::formatv("{0,6:x-}{1}\n", at, length == 0 ? "\t(data)" : line.data()));
      at += std::max<std::size_t>(length, 1);
    }
  }
  LLVMDisasmDispose(decoder);
  return true;
}

}  // namespace stencilc::plugin

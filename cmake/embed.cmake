# Writes OUTPUT, a source file that holds the text of each of FILES (relative to ROOT).
set(entries "")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" text)
  string(APPEND entries "      {\"${name}\", R\"stencilc(${text})stencilc\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"stencilc_templates.hpp\"

std::span<const stencilc::templates::File> stencilc::templates::all() {
  static constexpr File kFiles[] = {
${entries}  };
  return kFiles;
}
")

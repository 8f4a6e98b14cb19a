# Writes OUTPUT, a source file that holds the text of each of FILES (relative to ROOT).
set(entries "")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" text)
  string(APPEND entries "      {\"${name}\", R\"stencilc(${text})stencilc\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"stencilc_templates.hpp\"

std::span<const stencilc::templates::File> stencilc::templates::all() {
  // A plain literal would be measured in a loop, which overruns the steps that a constant may take.
  using namespace std::string_view_literals;
  static constexpr File kFiles[] = {
${entries}  };
  return kFiles;
}
")

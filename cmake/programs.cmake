# Embeds the .stencil files one folder below the current one in a target, and the files that any further patterns match.
# FOLDER/name.stencil becomes the constant NAMESPACE::FOLDER::kName, which a header of that folder declares.
function(stencilc_embed_programs target namespace)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.stencil ${ARGN})
  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${files}" -DNAMESPACE=${namespace}
            -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding the programs of ${target}"
    VERBATIM)
  # Within the target, the command would wait for all that the target links, and so would everything that uses it.
  add_library(${target}_programs STATIC ${embedded})
  target_link_libraries(${target} PRIVATE ${target}_programs)
endfunction()

# The command above runs this part.
if(CMAKE_SCRIPT_MODE_FILE)
  set(source "")
  foreach(path IN LISTS FILES)
    file(READ "${ROOT}/${path}" text)
    string(REGEX MATCH "^(.+)/(.)([^/]*)\\.[a-z]+$" matched "${path}")
    string(REPLACE / :: folder "${CMAKE_MATCH_1}")
    string(TOUPPER "${CMAKE_MATCH_2}" initial)
    string(APPEND source "namespace ${NAMESPACE}::${folder} {\n"
           "extern const char* const k${initial}${CMAKE_MATCH_3} = R\"stencilc(${text})stencilc\";\n}\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${source}")
endif()

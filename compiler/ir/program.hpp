#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/node.hpp"
#include "stencilc/program.hpp"

namespace stencilc::ir {

enum class Update : std::uint8_t {
  plain,
  next,  ///< Stored at the end of the step.
};

struct Assignment {
  Update update = Update::plain;
  FieldRef field;
  Dims component;
  NodeRef value;
  /// The enclosing `over`, shared by its statements; null for the program's own region.
  std::shared_ptr<const Region> region;
  Location where;
};

/// Where a let stands: just before the assignment with this index.
struct LetPlace {
  NodeRef let;
  std::size_t place = 0;
};

struct ProgramField {
  FieldRef decl;
  /// One per axis, `none` where the program gives no boundary.
  std::vector<Sides<Border>> borders;
  Location where;
};

struct Program {
  std::string name;
  /// Names are unique, and all nodes with one name share a declaration's contents.
  std::vector<ProgramField> fields;
  std::vector<ParamRef> params;
  /// Empty if the layers are inferred; else one entry for all axes, or one per axis.
  std::vector<Sides<std::int64_t>> ghost;
  Location ghost_where;
  /// Empty in canonical form. A let that is not listed stands where it is used.
  std::vector<LetPlace> lets;
  std::vector<Assignment> assignments;

  /// Throws InternalError if there is no such field.
  [[nodiscard]] int field_index(std::string_view field) const;
  [[nodiscard]] const ProgramField& field(std::string_view field) const;
};

/// What a `Statement` holds.
struct Line {
  struct Over {
    std::shared_ptr<const Region> region;
    std::vector<Statement> body;
  };
  struct Ghost {
    std::vector<Sides<std::int64_t>> layers;
  };
  struct Boundary {
    FieldRef field;
    std::vector<Sides<Border>> borders;
  };
  /// A field's access node, a param node or a let node.
  struct Declare {
    NodeRef node;
  };

  std::variant<Assignment, Over, Ghost, Boundary, Declare> what;
  Location where;
};

/// `statement`, written at `where`.
Statement located(const Statement& statement, const Location& where);

/// The program in the text language, as written or in canonical form.
std::string print(const Program& program);
/// One expression on one line, shortened if it is very long.
std::string print(const NodeRef& node);

}  // namespace stencilc::ir

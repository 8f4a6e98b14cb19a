// A call by keywords on plain NumPy arrays and numbers, with no Python in between. Each call reads the
// arrays' addresses, forms and flags afresh, and the runtime binds again unless they are those of a recent
// call.
#include "bindings.hpp"

#if PY_VERSION_HEX < 0x030C0000
#include <structmember.h>
#define Py_T_PYSSIZET T_PYSSIZET
#define Py_READONLY READONLY
#endif

namespace stencilc::python {
namespace {

/// The heads of NumPy's dtypes and arrays, which are the same in its versions 1 and 2. Asking for a buffer
/// would take as long as a small kernel.
struct NumpyType {
  PyObject object;
  PyTypeObject* scalar_type;
  char kind;
  char letter;
  char byte_order;
};

struct NumpyArray {
  PyObject object;
  char* data;
  int rank;
  const Py_ssize_t* shape;
  const Py_ssize_t* strides;
  PyObject* base;
  const NumpyType* type;
  unsigned flags;
};

std::optional<Type> element_of(const NumpyType& type) {
  constexpr std::string_view kLetters = "dfbhilqBHILQ?FDe";
  constexpr std::array kTypes = {Type::f64,     Type::f32, Type::i8,   Type::i16, Type::i32, Type::i64,
                                 Type::i64,     Type::u8,  Type::u16,  Type::u32, Type::u64, Type::u64,
                                 Type::boolean, Type::c64, Type::c128, Type::f16};
  const auto* const found = std::ranges::find(kLetters, type.letter);
  // Other packages' types have the kind 'V', and letters of their own choice.
  if (found == kLetters.end() || type.byte_order == '>' || type.kind == 'V') return std::nullopt;
  return kTypes.at(found - kLetters.begin());
}

/// Makes `argument` the array's, unless it is so already. False if a kernel cannot use the array as it is.
bool take_array(const NumpyArray& array, Argument& argument) {
  constexpr unsigned kWritable = 0x400;
  constexpr unsigned kWarnsOnWrite = 1U << 31;  // As the results of broadcast_arrays do.
  const std::optional<Type> type = element_of(*array.type);
  if (!type || array.rank < 1 || array.rank > Dims::kCapacity) return false;
  const std::int64_t bytes = size_of(*type);
  const bool writable = (array.flags & (kWritable | kWarnsOnWrite)) == kWritable;
  const View* const old = std::get_if<View>(&argument.value);
  bool same = old != nullptr && old->data() == array.data && old->type() == *type &&
              old->rank() == array.rank && old->writable() == writable;
  for (int axis = 0; same && axis < array.rank; ++axis)
    same = old->shape()[axis] == array.shape[axis] && old->strides()[axis] * bytes == array.strides[axis];
  if (same) return true;
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.strides[axis] % bytes != 0) return false;
    shape.push_back(array.shape[axis]);
    strides.push_back(array.strides[axis] / bytes);
  }
  argument.value = View(array.data, *type, shape, strides, Device::host(), writable);
  return true;
}

/// A call's arguments, with the keywords that they came by.
struct Keywords {
  nb::object names;
  Arguments arguments;
};

struct PlainCalls {
  Kernel kernel;
  /// Those of the program's fields and parameters.
  nb::object names;
  nb::object array_type;
  /// The next call mostly repeats it. A call that is under way has taken it, since others may come meanwhile.
  Keywords last;

  /// False unless all are the program's.
  bool name(nb::handle keywords, Keywords& call) const {
    call = {nb::borrow(keywords)};
    for (const nb::handle keyword : keywords) {
      if (!PyUnicode_CheckExact(keyword.ptr()) || PySet_Contains(names.ptr(), keyword.ptr()) != 1)
        return false;
      call.arguments.emplace_back(nb::cast<std::string>(keyword), Scalar());
    }
    return true;
  }

  bool take(nb::handle value, Argument& argument) const {
    if (value.type().is(array_type))
      return take_array(*reinterpret_cast<const NumpyArray*>(value.ptr()), argument);
    if (PyFloat_CheckExact(value.ptr())) {
      argument.value = Scalar(PyFloat_AsDouble(value.ptr()));
    } else if (std::int64_t whole = 0; PyLong_CheckExact(value.ptr()) && nb::try_cast(value, whole)) {
      argument.value = Scalar(whole);
    } else {
      return false;
    }
    return true;
  }

  /// False if the arguments are not that plain.
  bool try_step(nb::handle keywords, PyObject* const* values) {
    Keywords call = std::move(last);
    const bool repeats = call.names && (call.names.is(keywords) || call.names.equal(keywords));
    if (!repeats && !name(keywords, call)) return false;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (!take(values[i], call.arguments[i])) return false;
    }
    without_gil([&] { kernel(call.arguments); });
    last = std::move(call);
    return true;
  }
};

/// Python calls it through `entry`, which builds no dictionary. nanobind's classes cannot ask for that.
struct Caller {
  PyObject object;
  vectorcallfunc entry;
  /// Owned. Null if all calls go to `_call`.
  PlainCalls* plain;
};

PyObject* call_by_keywords(PyObject* self, PyObject* const* values, std::size_t positional,
                           PyObject* keywords) {
  PlainCalls* const plain = reinterpret_cast<Caller*>(self)->plain;
  try {
    if (plain != nullptr && keywords != nullptr && PyVectorcall_NARGS(positional) == 0 &&
        plain->try_step(keywords, values))
      return PyDict_New();
  } catch (...) {
    // Only nanobind's own functions translate exceptions.
    const nb::object raise =
        nb::cpp_function([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
    return PyObject_CallNoArgs(raise.ptr());
  }
  const nb::object general = nb::steal(PyObject_GetAttrString(self, "_call"));
  return general ? PyObject_Vectorcall(general.ptr(), values, positional, keywords) : nullptr;
}

PyObject* new_caller(PyTypeObject* type, PyObject* /*values*/, PyObject* /*keywords*/) {
#if PY_VERSION_HEX < 0x030C0000
  // Only from Python 3.12 does a class that is written in Python inherit this flag.
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
#endif
  PyObject* const self = PyType_GenericAlloc(type, 0);
  if (self != nullptr) reinterpret_cast<Caller*>(self)->entry = call_by_keywords;
  return self;
}

void delete_caller(PyObject* self) {
  const nb::object type = nb::steal(reinterpret_cast<PyObject*>(Py_TYPE(self)));
  delete reinterpret_cast<Caller*>(self)->plain;
  reinterpret_cast<freefunc>(PyType_GetSlot(Py_TYPE(self), Py_tp_free))(self);
}

nb::object caller_type() {
  static std::array<PyMemberDef, 2> members = {
      {{"__vectorcalloffset__", Py_T_PYSSIZET, offsetof(Caller, entry), Py_READONLY}}};
  std::array<PyType_Slot, 6> slots = {
      {{Py_tp_doc, const_cast<char*>("The base of a class whose `_call` runs one step of a kernel.")},
       {Py_tp_new, reinterpret_cast<void*>(new_caller)},
       {Py_tp_dealloc, reinterpret_cast<void*>(delete_caller)},
       {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
       {Py_tp_members, members.data()}}};
  PyType_Spec spec = {"stencilc._core.Caller", sizeof(Caller), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots.data()};
  nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type) nb::raise_python_error();
  return type;
}

}  // namespace

void bind_calls(nb::module_& module) {
  const nb::object type = caller_type();
  module.attr("Caller") = type;
  module.def(
      "take_plain_calls",
      [base = nb::handle(type)](nb::handle self, const Kernel& kernel,
                                const nb::typed<nb::set, nb::str>& names, const nb::object& array_type) {
        auto* const caller = reinterpret_cast<Caller*>(self.ptr());
        if (!nb::isinstance(self, base) || caller->plain != nullptr)
          throw ArgumentError("a kernel is initialised only once");
        caller->plain = new PlainCalls{.kernel = kernel, .names = names, .array_type = array_type};
      },
      "From now on, a Caller's calls that give only such arrays and numbers by these names bypass `_call`.");
}

}  // namespace stencilc::python

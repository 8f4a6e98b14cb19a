#include "stencilc/table.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>

#include "cache/digest.hpp"
#include "context_state.hpp"

namespace stencilc {

class Table::State {
 public:
  /// Takes a dense host array that nothing else refers to.
  State(Array own, Context owner) : values(std::move(own)), context(std::move(owner)), digest(hash()) {}

  View on(Device device) {
    if (device == Device::host()) return values.read_only();
    tables::Registry& registry = context.state().tables();
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Array>& copy = copies_[device.index];
    bool uploaded = false;
    if (!copy) {
      copy = registry.share<Array>(fmt::format("{} on {}", digest, device.index), [&] {
        uploaded = true;
        return upload(device);
      });
    }
    ++(uploaded ? registry.uploads : registry.hits);
    return copy->read_only();
  }

  const Array values;
  const Context context;
  const std::string digest;

 private:
  [[nodiscard]] std::int64_t bytes() const { return values.size() * size_of(values.type()); }

  [[nodiscard]] std::string hash() const {
    ++context.state().tables().hashes;
    return cache::digest({name_of(values.type()),
                          to_string(values.shape()),
                          to_string(values.strides()),
                          {static_cast<const char*>(values.data()), static_cast<std::size_t>(bytes())}});
  }

  [[nodiscard]] std::shared_ptr<Array> upload(Device device) const {
    auto copy = std::make_unique<Array>(Array::copy_of(values, device, context));
    context.state().tables().device_bytes += bytes();
    return {copy.release(), [owner = context, size = bytes()](Array* array) mutable {
              delete array;
              // The registry's weak pointer keeps this deleter, which must not keep the registry.
              const Context last = std::move(owner);
              last.state().tables().device_bytes -= size;
            }};
  }

  system::Mutex mutex_;
  std::map<int, std::shared_ptr<Array>> copies_;
};

Table::Table(const View& values, const Context& context)
    : state_(std::make_shared<State>(Array::copy_of(values, Device::host(), context), context)) {}

Table Table::derive(std::string_view recipe, const std::vector<Scalar>& parameters,
                    const std::vector<Table>& inputs, const std::function<Array()>& make,
                    const Context& context) {
  std::string key = fmt::format("{} {}", recipe.size(), recipe);
  for (const Scalar& parameter : parameters) {
    const auto bits = visit_real([](auto number) { return std::bit_cast<std::uint64_t>(number); }, parameter);
    key += fmt::format(" {}:{:x}", parameter.index(), bits);
  }
  for (const Table& input : inputs) key += " " + input.digest();
  tables::Registry& registry = context.state().tables();
  return Table(registry.share<State>(key, [&] {
    ++registry.derivations;
    return Table(make(), context).state_;
  }));
}

Table Table::edited(const std::function<void(const View&)>& edit) const {
  const Array copy = Array::copy_of(state_->values, Device::host(), state_->context);
  edit(copy);
  return Table(std::make_shared<State>(copy, state_->context));
}

View Table::on(Device device) const { return state_->on(device); }

const std::string& Table::digest() const { return state_->digest; }

}  // namespace stencilc

#include "launch/binding.hpp"

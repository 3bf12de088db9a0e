// The types of the documents that bench/suite/groups/inputs.py makes, for weft and for its peers in C++.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/describe.hpp>

struct Address {
  std::string city;
  int zip;
};
BOOST_DESCRIBE_STRUCT(Address, (), (city, zip))

struct User {
  std::int64_t id;
  std::string name;
  bool active;
  double score;
  std::vector<std::string> tags;
  Address address;
};
BOOST_DESCRIBE_STRUCT(User, (), (id, name, active, score, tags, address))

struct Post {
  int id;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Post, (), (id, text))

/// Calls `use` with the `std::type_identity` of that shape's type. Returns false if there is no such shape.
bool with_document_type(std::string_view shape, const auto& use) {
  if (shape == "records" || shape == "indented") {
    use(std::type_identity<std::vector<User>>());
  } else if (shape == "numbers") {
    use(std::type_identity<std::vector<std::array<double, 2>>>());
  } else if (shape == "posts") {
    use(std::type_identity<std::vector<Post>>());
  } else {
    return false;
  }
  return true;
}

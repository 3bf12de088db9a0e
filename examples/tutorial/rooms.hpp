#pragma once

#include <map>
#include <string>

struct Reading {
  std::string room;
  double degrees;
};
struct Latest {};

struct Rooms {
  std::map<std::string, double> degrees;

  void handle(const Reading& reading) { degrees[reading.room] = reading.degrees; }
  std::map<std::string, double> handle(Latest) const { return degrees; }
};

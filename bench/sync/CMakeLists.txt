find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS fiber)

weft_program(bench-sync SOURCES on_weft.cpp on_boost_fiber.cpp floor.cpp
  LINK weft::core Boost::fiber benchmark::benchmark_main)

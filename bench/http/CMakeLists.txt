find_package(PkgConfig REQUIRED)
pkg_check_modules(liburing REQUIRED IMPORTED_TARGET liburing)
weft_program(bench-http SOURCES requests.cpp LINK weft::http benchmark::benchmark)
weft_program(bench-http-floor SOURCES floor.cpp LINK PkgConfig::liburing)

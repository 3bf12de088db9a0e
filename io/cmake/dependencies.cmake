# The installed package reads this file too.
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(liburing REQUIRED IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)

find_package(OpenSSL 3 REQUIRED)
weft_program(bench-io
  SOURCES tcp.cpp streams.cpp ${PROJECT_SOURCE_DIR}/tests/support/certificates.cpp
  LINK weft::tls OpenSSL::SSL benchmark::benchmark)
target_include_directories(bench-io PRIVATE ${PROJECT_SOURCE_DIR}/tests)

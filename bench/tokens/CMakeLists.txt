find_package(OpenSSL 3 REQUIRED)
weft_program(bench-tokens SOURCES tokens.cpp LINK weft::http benchmark::benchmark OpenSSL::Crypto)

pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
weft_test(http2 BOTH_POLLERS LINK weft::http PkgConfig::libnghttp2 weft_test_certificates)

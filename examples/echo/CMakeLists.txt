weft_program(example-echo SOURCES main.cpp LINK weft::net)
add_test(NAME example-echo COMMAND example-echo)

weft_program(example-echo-tls SOURCES tls.cpp LINK weft::tls)
add_test(NAME example-echo-tls COMMAND sh -ec [[
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -out certificate.pem -keyout key.pem
  "$0" certificate.pem key.pem]] $<TARGET_FILE:example-echo-tls>)

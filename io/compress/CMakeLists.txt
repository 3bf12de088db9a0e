weft_component(compress SOURCES src ABOVE flow USES libdeflate zlib libzstd libbrotlienc libbrotlidec)

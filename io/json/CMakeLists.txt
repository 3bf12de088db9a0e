weft_component(json SOURCES src ABOVE flow USES simdjson EXPOSES boost SEPARATE src)

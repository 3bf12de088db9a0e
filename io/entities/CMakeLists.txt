weft_component(entities SOURCES src ABOVE actors json USES sqlite libdeflate)

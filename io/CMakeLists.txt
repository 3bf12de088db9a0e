weft_component(io ABOVE actors net system tls json compress crypto regex)

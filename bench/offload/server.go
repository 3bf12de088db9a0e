// The two routes of weft-server that `saturated` uses, on Go's net/http. Usage: server PORT
package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
)

func main() {
	greeting := []byte("Hello, World!")
	http.HandleFunc("/plaintext", func(w http.ResponseWriter, _ *http.Request) { w.Write(greeting) })
	http.HandleFunc("/gzip", func(w http.ResponseWriter, r *http.Request) {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		if _, err := io.Copy(packer, r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		packer.Close()
		w.Header().Set("Content-Length", strconv.Itoa(packed.Len()))
		w.Write(packed.Bytes())
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}

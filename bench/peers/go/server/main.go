// The routes of bench/http/server.cpp on net/http. Usage: server PORT [CERT KEY]
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
)

type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Items    []struct {
		Name  string  `json:"name"`
		Count int     `json:"count"`
		Price float64 `json:"price"`
	} `json:"items"`
}

type accountKey struct{}

func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Write(body)
}

func read(r *http.Request) []byte {
	body := make([]byte, r.ContentLength)
	io.ReadFull(r.Body, body)
	return body
}

func uncached(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		next(w, r)
	}
}

func authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(401)
			return
		}
		next(w, r)
	}
}

func withAccount(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next(w, r.WithContext(context.WithValue(r.Context(), accountKey{}, "ada")))
	}
}

func post(w http.ResponseWriter, r *http.Request) {
	user, badUser := strconv.Atoi(r.PathValue("user"))
	post, badPost := strconv.Atoi(r.PathValue("post"))
	if badUser != nil || badPost != nil {
		w.WriteHeader(400)
		return
	}
	send(w, "text/plain", []byte(r.Context().Value(accountKey{}).(string)+" "+strconv.Itoa(user+post)))
}

func rewrite(w http.ResponseWriter, r *http.Request) {
	var parsed order
	if json.Unmarshal(read(r), &parsed) != nil {
		w.WriteHeader(400)
		return
	}
	body, _ := json.Marshal(parsed)
	send(w, "application/json", body)
}

var packers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(w http.ResponseWriter, r *http.Request) {
	var packed bytes.Buffer
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	if _, err := io.Copy(packer, r.Body); err != nil {
		w.WriteHeader(400)
		return
	}
	packer.Close()
	send(w, "application/gzip", packed.Bytes())
}

func main() {
	const binary = "application/octet-stream"
	hello, large := []byte("Hello, World!"), bytes.Repeat([]byte("x"), 1<<20)
	http.HandleFunc("GET /plaintext", func(w http.ResponseWriter, _ *http.Request) { send(w, "text/plain", hello) })
	http.HandleFunc("GET /large", func(w http.ResponseWriter, _ *http.Request) { send(w, binary, large) })
	http.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) { send(w, binary, read(r)) })
	http.HandleFunc("POST /json", rewrite)
	http.HandleFunc("GET /users/{user}/posts/{post}", uncached(authorized(withAccount(post))))
	http.HandleFunc("POST /gzip", compress)
	if folder := os.Getenv("FILES"); folder != "" {
		http.Handle("GET /files/", http.StripPrefix("/files", http.FileServer(http.Dir(folder))))
	}
	server := http.Server{Addr: "127.0.0.1:" + os.Args[1], Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(os.Getenv("HTTP2") != "")
	if len(os.Args) == 4 {
		panic(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
	}
	panic(server.ListenAndServe())
}

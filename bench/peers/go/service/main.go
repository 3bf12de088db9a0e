// The service of bench/http/service.cpp on net/http, with a goroutine for each shard. Usage: service PORT
package main

import (
	"encoding/json"
	"hash/maphash"
	"io"
	"net/http"
	"os"
	"sync"
)

type profile struct {
	Name    string   `json:"name"`
	Email   string   `json:"email"`
	Active  bool     `json:"active"`
	Balance float64  `json:"balance"`
	Tags    []string `json:"tags"`
	Address struct {
		Street string `json:"street"`
		Zip    int    `json:"zip"`
	} `json:"address"`
}

type entry struct {
	Version int64    `json:"version"`
	Profile *profile `json:"profile,omitempty"`
}

// A command with no profile is a read.
type command struct {
	key     string
	profile *profile
	reply   chan entry
}

func shard(commands <-chan command) {
	entries := map[string]entry{}
	for c := range commands {
		found := entries[c.key]
		if c.profile != nil {
			found = entry{found.Version + 1, c.profile}
			entries[c.key] = found
		}
		c.reply <- found
	}
}

var (
	shards  [64]chan command
	seed    = maphash.MakeSeed()
	replies = sync.Pool{New: func() any { return make(chan entry, 1) }}
)

func ask(key string, written *profile) entry {
	reply := replies.Get().(chan entry)
	defer replies.Put(reply)
	shards[maphash.String(seed, key)%uint64(len(shards))] <- command{key, written, reply}
	return <-reply
}

func answer(w http.ResponseWriter, found entry) {
	body, _ := json.Marshal(found)
	w.Header().Set("Content-Type", "application/json")
	w.Write(body)
}

func get(w http.ResponseWriter, r *http.Request) {
	if found := ask(r.PathValue("key"), nil); found.Profile != nil {
		answer(w, found)
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
}

func put(w http.ResponseWriter, r *http.Request) {
	var written profile
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &written) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	answer(w, entry{Version: ask(r.PathValue("key"), &written).Version})
}

func main() {
	for i := range shards {
		shards[i] = make(chan command, 1024)
		go shard(shards[i])
	}
	http.HandleFunc("GET /profiles/{key}", get)
	http.HandleFunc("PUT /profiles/{key}", put)
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}

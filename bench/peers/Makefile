# Installs and builds the peers into OUT, for bench/run. Each target leaves its version in TARGET.version.
OUT := ../../build/peers
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:

install := ../../tests/install-packages
version_of = dpkg-query -Wf '$${source:Upstream-Version}' $(1) >$@.version
cxx := $(CXX) -std=c++17 -O2 -DNDEBUG -pthread
# Debian 12's Go and Erlang are years behind, and slower for it.
conda = micromamba create -qy --override-channels -c conda-forge -p $@

$(OUT)/go:
	$(conda) 'go-nocgo>=1.24'

$(OUT)/go-%: $(wildcard go/*/*.go) go/go.mod | $(OUT)/go
	CGO_ENABLED=0 GOTOOLCHAIN=local $(OUT)/go/bin/go build -C go -buildvcs=false -o "$(abspath $@)" ./$*
	$(OUT)/go/bin/go env GOVERSION | sed s/go// >$@.version

# Debian keeps Go's libraries in a GOPATH.
$(OUT)/go-grpc: go/grpc/main.go | $(OUT)/go
	$(install) go-grpc
	CGO_ENABLED=0 GOTOOLCHAIN=local GO111MODULE=off GOPATH=/usr/share/gocode $(OUT)/go/bin/go build -o $@ $<
	$(call version_of,golang-google-grpc-dev)
	echo ", $$($(OUT)/go/bin/go env GOVERSION)" >>$@.version

$(OUT)/erlang:
	$(conda) 'erlang>=27'

$(OUT)/erlang-workloads: $(wildcard erlang/*.erl) | $(OUT)/erlang
	mkdir -p $@
	$(OUT)/erlang/bin/erlc -o $@ $^
	cat $(OUT)/erlang/lib/erlang/releases/*/OTP_VERSION >$@.version
	touch $@

# Cargo works on a copy, because its lock file describes this machine's packages.
$(OUT)/rust-%: rust/Cargo.toml $(shell find rust/src -name '*.rs')
	$(install) tokio
	cp -pR rust $(OUT)
	cd $(OUT)/rust && cargo build --quiet --release --bin $*
	cp $(OUT)/rust/target/release/$* $@
	$(call version_of,librust-$(if $(filter server service,$*),hyper,tokio)-dev)
	echo ", $$(rustc --version | cut -d' ' -f1,2)" >>$@.version

$(OUT)/caf: cpp/caf.cpp cpp/common.hpp
	$(install) caf
	$(cxx) $< -o $@ -lcaf_core
	$(call version_of,libcaf-dev)

$(OUT)/boost-fiber: cpp/boost_fiber.cpp cpp/common.hpp
	$(cxx) $< -o $@ -lboost_fiber -lboost_context
	$(call version_of,libboost-fiber1.81-dev)

$(OUT)/beast: cpp/beast.cpp
	$(cxx) $< -o $@
	$(call version_of,libboost1.81-dev)

# simdjson's On-Demand parser and RapidJSON choose their vector instructions when they are compiled.
$(OUT)/json-structs: cpp/json_structs.cpp ../json/documents.hpp ../timing.hpp
	$(install) json
	$(cxx) -std=c++20 -O3 -march=native $< -o $@ -lsimdjson

$(OUT)/simdjson: $(OUT)/json-structs
	cp $< $@
	$(call version_of,libsimdjson-dev)

$(OUT)/rapidjson: $(OUT)/json-structs
	cp $< $@
	$(call version_of,rapidjson-dev)

$(OUT)/grpcpp: cpp/grpcpp.cpp
	$(install) grpcpp
	$(cxx) $< -o $@ $$(pkg-config --libs grpc++ protobuf)
	$(call version_of,libgrpc++-dev)

$(OUT)/libuv: cpp/libuv.cpp cpp/common.hpp
	$(install) libuv
	$(cxx) $< -o $@ -luv
	$(call version_of,libuv1-dev)

$(OUT)/libuv-echo: c/echo.c
	$(install) libuv
	$(CC) -O2 $< -o $@ -luv
	$(call version_of,libuv1-dev)

$(OUT)/h2o: c/h2o.c
	$(install) h2o
	$(CC) -O2 $< -o $@ -lh2o-evloop -lssl -lcrypto
	$(call version_of,libh2o-evloop-dev)

$(OUT)/rxjava: java/Streams.java
	$(install) rxjava
	javac -cp /usr/share/java/rxjava.jar:/usr/share/java/reactive-streams.jar -d $@ $<
	$(call version_of,librx-java)
	echo ", $$(javac --version | sed s/javac/Java/)" >>$@.version
	touch $@

$(OUT)/nginx:
	$(install) nginx
	touch $@
	$(call version_of,nginx-common)

# Debian's ws lacks its native helper.
$(OUT)/ws: | $(OUT)/node
	npm install --silent --no-save --prefix $@ ws@8 bufferutil@4
	node -p "require('$(abspath $@)/node_modules/ws/package.json').version + ' with bufferutil'" >$@.version

# These build nothing, so they are looked at afresh each time.
.PHONY: $(OUT)/node $(OUT)/pigz
$(OUT)/node $(OUT)/pigz:
	$(install) $(@F)
	$(@F) --version | grep -o '[0-9].*' >$@.version

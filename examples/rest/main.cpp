// A JSON service for notes. A filter finds out who is asking, and the context tells the actor that keeps
// them.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/http.hpp>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;
using http::Request;
using http::Response;

const weft::ContextKey<std::string> current_user;

struct Draft {
  std::string title;
  std::optional<bool> done;
};
BOOST_DESCRIBE_STRUCT(Draft, (), (title, done))

struct Note {
  int id = 0;
  std::string title;
  bool done = false;
};
BOOST_DESCRIBE_STRUCT(Note, (), (id, title, done))

struct Search {
  std::optional<bool> done;
  int after = 0;
  std::uint8_t limit = 20;
};
BOOST_DESCRIBE_STRUCT(Search, (), (done, after, limit))

struct NoSuchNote : std::runtime_error {
  explicit NoSuchNote(int id) : runtime_error("there is no note " + std::to_string(id)) {}
};

/// An actor, which knows nothing of HTTP. Each user sees only their own notes.
class Notes {
 public:
  struct Get {
    int id;
  };
  struct Replace {
    int id;
    Draft draft;
  };
  struct Remove {
    int id;
  };

  Note handle(const Draft& draft) {
    const int id = ++last_id_;
    return mine()[id] = {id, draft.title, draft.done.value_or(false)};
  }
  Note handle(Get get) { return find(get.id); }
  Note handle(const Replace& replace) {
    return find(replace.id) = {replace.id, replace.draft.title, replace.draft.done.value_or(false)};
  }
  void handle(Remove remove) {
    if (mine().erase(remove.id) == 0) throw NoSuchNote(remove.id);
  }
  std::vector<Note> handle(const Search& search) {
    std::vector<Note> found;
    for (auto it = mine().upper_bound(search.after); it != mine().end() && found.size() < search.limit;
         ++it) {
      if (!search.done || search.done == it->second.done) found.push_back(it->second);
    }
    return found;
  }

 private:
  std::map<int, Note>& mine() { return notes_[*current_user.get()]; }
  Note& find(int id) { return mine().contains(id) ? mine()[id] : throw NoSuchNote(id); }

  std::map<std::string, std::map<int, Note>> notes_;
  int last_id_ = 0;
};

/// Each user's name and token.
using Tokens = std::map<std::string, std::string>;

Response problem(int status, const std::string& text) {
  return {status, weft::json::Object{{"error", text}}};
}

/// Empty if there is none. The scheme may come in any case.
std::string_view bearer_token(const Request& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view value = request.header("Authorization").value_or("");
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  if (!std::ranges::equal(value.substr(0, scheme.size()), scheme, {}, lower)) return {};
  return value.substr(std::min(value.find_first_not_of(' ', scheme.size()), value.size()));
}

http::Filter authenticate(const Tokens& tokens) {
  return [tokens](Request& request, http::Next next) {
    const std::string_view given = bearer_token(request);
    for (const auto& [user, token] : tokens) {
      if (!given.empty() && weft::constant_time_equal(given, token)) return current_user.with(user, next);
    }
    return problem(401, "a valid token is needed").set_header("WWW-Authenticate", "Bearer");
  };
}

Draft read_draft(const Request& request) {
  auto draft = request.json<Draft>();
  if (draft.title.empty()) throw http::Error(422, "title is empty");
  return draft;
}

http::Router note_routes() {
  const auto notes = weft::spawn_actor<Notes>();
  http::Router routes;
  routes.get("/", [notes](Request& r) { return notes.ask(r.query<Search>({.allow_missing = true})); });
  routes.post("/", [notes](Request& r) {
    const Note note = notes.ask(read_draft(r));
    return Response(201, note).set_header("Location", "/notes/" + std::to_string(note.id));
  });
  routes.get("/{id}", [notes](Request& r) { return notes.ask(Notes::Get{r.param<int>("id")}); });
  routes.put("/{id}",
             [notes](Request& r) { return notes.ask(Notes::Replace{r.param<int>("id"), read_draft(r)}); });
  routes.del("/{id}", [notes](Request& r) { notes.ask(Notes::Remove{r.param<int>("id")}); });
  return routes;
}

void serve(std::uint16_t port, const Tokens& tokens) {
  http::Router routes;
  routes.use(http::request_id()).use(http::access_log()).use(http::compression()).use(http::deadline(5s));
  routes.get("/health", [](Request&) { return "ok"; });
  routes.mount("/notes", note_routes().use(authenticate(tokens)));
  routes.on_error<NoSuchNote>([](const NoSuchNote& error, Request&) { return problem(404, error.what()); });
  routes.on_error<http::Error>(
      [](const http::Error& error, Request&) { return problem(error.status(), error.what()); });

  const weft::Signals stop{SIGINT, SIGTERM};
  const http::Server server = http::listen({.port = port}, routes);
  std::cout << "listening on http://" << server.address().text() << '\n' << std::flush;
  stop.wait();
  server.shutdown(5s);
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::uint16_t port = 8080;
  Tokens tokens;
  CLI::App app(
      "Serves GET and POST /notes, and GET, PUT and DELETE /notes/ID, to clients with a bearer token.");
  app.add_option("--port", port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--user", tokens, "A user's name and token; may be repeated")->required();
  CLI11_PARSE(app, argc, argv);
  try {
    weft::run([&] { serve(port, tokens); });
  } catch (const std::exception& error) {
    std::cerr << "weft-rest: " << error.what() << '\n';
    return 1;
  }
}

// A transfer's request body, when that is a flow.
#include <algorithm>

#include "client/transfer.hpp"
#include "message/limits.hpp"

namespace weft::http::client {

void Transfer::await_connection() { await(writer_, &Transfer::can_write); }

void Transfer::upload(const Payload& payload, const std::function<Fields()>& trailers, bool duplex) {
  if (!wants_upload()) return;
  may_have_acted_ = true;
  duplex_ = duplex;
  // A server may answer while it reads, and stop reading if nobody takes the answer.
  if (!duplex) set_window(std::max(usual_window, just_over(options_.max_body_size)));
  const TimePoint deadline = std::exchange(deadline_, never);
  const TimePoint began = now();
  CancelScope scope;
  producer_ = &scope;
  try {
    produce(payload);
    if (trailers) trailers_ = lines_of(trailers());
    produced_ = true;
    if (stream_ != nullptr && wants_upload()) {
      stream_->end(trailers_);
      stream_->flush();
    }
  } catch (const Cancelled&) {
    producer_ = nullptr;
    if (!scope.absorbs()) {
      fail({Cause::closed, "the request's flow was cancelled"});
      throw;
    }
  } catch (...) {
    if (wants_upload()) fail(std::current_exception());
  }
  producer_ = nullptr;
  if (duplex && head_.status != 0) return;
  set_window(usual_window);
  last_progress_ = now();
  if (deadline != never) deadline_ = Delay(deadline - began).after(last_progress_);
  reader_.notify_all();  // Its time limit has changed.
}

void Transfer::produce(const Payload& payload) {
  std::uint64_t size = 0;
  std::string last_byte;  // Held back, so that the server never takes a body that goes on or fails for whole.
  const auto check = [&](bool right) {
    if (right) return;
    throw std::invalid_argument(method_ + ' ' + url_.text() + ": the body does not have the " +
                                std::to_string(*payload.size()) + " bytes that were announced");
  };
  checkpoint();
  payload.producer()([&](std::string_view piece, const Bytes* shared) {
    size += piece.size();
    check(size <= payload.size().value_or(size));
    if (size == payload.size() && !piece.empty()) {
      last_byte = piece.back();
      piece.remove_suffix(1);
    }
    write(piece, shared);
  });
  check(size == payload.size().value_or(size));
  write(last_byte);
}

/// `shared` is null, or holds `piece`.
void Transfer::write(std::string_view piece, const Bytes* shared) {
  while (!piece.empty()) {
    checkpoint();
    await(writer_, &Transfer::can_write);
    if (overflows()) check_size(buffered(), options_.max_body_size);
    if (!wants_upload()) {
      notify();
      throw Cancelled();
    }
    const std::string_view part = piece.substr(0, upload_window / 2);
    piece.remove_prefix(part.size());
    keep_for_replay(part);
    if (shared != nullptr) {
      stream_->write(shared->slice(part.data() - shared->data(), part.size()));
    } else {
      // An output queue copies what is small, and keeps a reference to the rest.
      stream_->write(part.size() <= io::OutputQueue::usual_block ? io::Buffer::borrow(part) : Bytes(part));
    }
    stream_->flush();
  }
}

/// An HTTP/2 server refuses a stream within a round trip. Until then a flow can get no further than the
/// server's first window and `upload_window`, so a copy of that much is enough to send it again.
void Transfer::keep_for_replay(std::string_view piece) {
  replayable_ = replayable_ && head_.status == 0 && stream_->can_be_refused() &&
                replay_.size() + piece.size() <= 3 * upload_window;
  replayable_ ? replay_.append(piece) : replay_.clear();
}

}  // namespace weft::http::client

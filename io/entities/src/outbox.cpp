#include "outbox.hpp"

#include <algorithm>

#include <weft/once.hpp>

#include "kind.hpp"
#include "lines.hpp"

namespace weft::entities::detail {

std::map<Receiver, Batch> batch_messages(const Kind& kind, std::span<const store::Record> records,
                                         ext::FunctionRef<bool(const Receiver&)> skipped) {
  const std::size_t most_bytes = kind.store().max_record_bytes() / 4;
  std::map<Receiver, Batch> batches;
  for (const store::Record& record : records) {
    each_line(record, [&](std::uint64_t position, std::string_view verb, Fields& fields) {
      if (verb != "send") return;
      Receiver receiver{std::string(fields.word()), fields.quoted()};
      if (skipped(receiver)) return;
      Batch& batch = batches.try_emplace(std::move(receiver), Batch{record.offset - 1, {}}).first->second;
      if (batch.requests.empty() || batch.requests.back().size() > most_bytes) batch.requests.emplace_back();
      add_line(batch.requests.back(), "deliver", kind.name(), position, fields.rest());
    });
  }
  return batches;
}

/// What one read of the log has found. It stays true, though the relay may have delivered some of it since.
struct Outbox::Page {
  struct Delivery {
    std::vector<std::string> requests;
    Once done;
  };

  store::Offset after = 0;
  store::Offset end = 0;
  std::map<Receiver, Delivery> deliveries;
};

std::shared_ptr<Outbox::Page> Outbox::page_after(store::Offset after, store::Offset until) {
  constexpr std::size_t most_pages = 4;
  const std::lock_guard lock(reading_);
  for (const std::shared_ptr<Page>& known : pages_) {
    if (known->after <= after && after < known->end) return known;
  }
  const std::vector<store::Record> records = kind_.log()->peek_outgoing(after);
  const auto page = std::make_shared<Page>();
  page->after = after;
  page->end = records.empty() ? until : records.back().offset;
  for (auto& [receiver, batch] : batch_messages(kind_, records, [](const Receiver& /*to*/) { return false; }))
    page->deliveries[receiver].requests = std::move(batch.requests);
  if (pages_.size() == most_pages) pages_.pop_front();
  return pages_.emplace_back(page);
}

void Outbox::note_relayed(store::Offset offset, std::set<Receiver> stuck) {
  const std::lock_guard lock(mutex_);
  if (offset < relayed_) return;
  relayed_ = offset;
  stuck_.swap(stuck);
}

store::Offset Outbox::known_to(const Receiver& receiver) {
  const std::lock_guard lock(mutex_);
  const auto delivered = delivered_.find(receiver);
  return std::max(stuck_.contains(receiver) ? 0 : relayed_,
                  delivered != delivered_.end() ? delivered->second : 0);
}

void Outbox::deliver(const AnyRef& receiver, store::Offset until) {
  constexpr std::size_t most_remembered = 10'000;
  const Receiver name(receiver.address().kind->name(), receiver.key());
  for (store::Offset after = known_to(name); after < until;) {
    const std::shared_ptr<Page> page = page_after(after, until);
    if (const auto found = page->deliveries.find(name); found != page->deliveries.end()) {
      found->second.done.call([&] {
        for (const std::string& request : found->second.requests) receiver.request(request);
      });
    }
    after = page->end;
    const std::lock_guard lock(mutex_);
    if (delivered_.size() == most_remembered) delivered_.clear();
    store::Offset& delivered = delivered_[name];
    delivered = std::max(delivered, after);
  }
}

}  // namespace weft::entities::detail

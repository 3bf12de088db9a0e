#include "outbox.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include <weft/once.hpp>

#include "kind.hpp"
#include "lines.hpp"

namespace weft::entities::detail {

std::map<Receiver, Batch> batch_messages(const Kind& kind, std::span<const store::Record> records,
                                         ext::FunctionRef<bool(const std::string&, const Receiver&)> visit) {
  const std::size_t most_bytes = kind.store().max_record_bytes() / 4;
  std::map<Receiver, Batch> batches;
  for (const store::Record& record : records) {
    each_line(record, [&](std::uint64_t position, std::string_view verb, Fields& fields) {
      if (verb != "send") return;
      Receiver receiver{std::string(fields.word()), fields.quoted()};
      if (!visit(record.key, receiver)) return;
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
  std::unordered_multimap<std::string, Receiver> receivers_by_sender;
};

std::shared_ptr<Outbox::Page> Outbox::page_after(store::Offset after, store::Offset until) {
  constexpr std::size_t most_pages = 4;
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(pages_, after, &Page::after); known != pages_.end()) return *known;

  const std::vector<store::Record> records = kind_.log()->peek_outgoing(after);
  const auto page = std::make_shared<Page>();
  page->after = after;
  page->end = records.empty() ? until : records.back().offset;
  const auto note = [&](const std::string& sender, const Receiver& receiver) {
    page->receivers_by_sender.emplace(sender, receiver);
    return true;
  };
  for (auto& [receiver, batch] : batch_messages(kind_, records, note))
    page->deliveries[receiver].requests = std::move(batch.requests);
  if (pages_.size() == most_pages) pages_.pop_front();
  return pages_.emplace_back(page);
}

ReceiverFilter Outbox::deliver(const std::string& sender, const AnyRef& receiver, store::Offset until) {
  const Receiver name(receiver.address().kind->name(), receiver.key());
  ReceiverFilter others;
  for (store::Offset after = 0; after < until;) {
    const std::shared_ptr<Page> page = page_after(after, until);
    for (auto [each, end] = page->receivers_by_sender.equal_range(sender); each != end; ++each) {
      if (each->second != name) others.set(filter_bit(each->second.second));
    }
    if (const auto found = page->deliveries.find(name); found != page->deliveries.end()) {
      found->second.done.call([&] {
        for (const std::string& request : found->second.requests) receiver.request(request);
      });
    }
    after = page->end;
  }
  return others;
}

}  // namespace weft::entities::detail

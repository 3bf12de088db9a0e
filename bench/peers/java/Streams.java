// The cases of bench/streams/streams.cpp on RxJava 3. Usage: Streams CASE COUNT SECONDS
// It prints the seconds of one run, and the result.
import io.reactivex.rxjava3.core.Flowable;
import io.reactivex.rxjava3.core.FlowableSubscriber;
import io.reactivex.rxjava3.schedulers.Schedulers;
import java.util.concurrent.TimeUnit;
import org.reactivestreams.Subscription;

public class Streams {
  // Cheaper than reduce, which boxes each partial sum.
  static long sum(Flowable<? extends Number> items) {
    return items.collect(() -> new long[1], (total, item) -> total[0] += item.longValue()).blockingGet()[0];
  }

  static Flowable<Integer> numbers(int count) {
    return Flowable.range(0, count);
  }

  static class Adder implements FlowableSubscriber<Integer> {
    Subscription subscription;
    long total;
    long seen;

    public void onSubscribe(Subscription given) {
      subscription = given;
      subscription.request(128);
    }

    public void onNext(Integer item) {
      total += item;
      if (++seen % 128 == 0) subscription.request(128);
    }

    public void onError(Throwable error) {
      throw new IllegalStateException(error);
    }

    public void onComplete() {}
  }

  static long run(String name, int n) {
    return switch (name) {
      case "chain", "erased_chain" -> sum(numbers(n).map(x -> x * 3).filter(x -> x % 2 == 0));
      // Without subscribeOn, observeOn would pull the source over to its own thread.
      case "hop" -> sum(numbers(n).map(x -> x * 3).subscribeOn(Schedulers.single())
          .observeOn(Schedulers.computation(), false, 1024).filter(x -> x % 2 == 0));
      case "create" -> sum(Flowable.<Integer, int[]>generate(() -> new int[1], (next, emitter) -> {
        if (next[0] < n) emitter.onNext(next[0]++);
        else emitter.onComplete();
      }));
      case "range_for" -> {
        long total = 0;
        for (int item : numbers(n).blockingIterable()) total += item;
        yield total;
      }
      case "subscriber" -> {
        Adder adder = new Adder();
        numbers(n).subscribe(adder);
        yield adder.total;
      }
      case "buffer" -> sum(numbers(n).buffer(100).map(batch -> batch.get(batch.size() - 1)));
      case "concat_map" -> sum(numbers(n / 10).concatMap(x -> numbers(10)));
      case "flat_map" -> sum(numbers(n / 10).flatMap(x -> numbers(10), 64));
      case "merge" -> sum(Flowable.merge(numbers(n / 2), numbers(n / 2)));
      case "zip" -> sum(Flowable.zip(numbers(n), numbers(n), Integer::sum));
      case "group_by" -> sum(numbers(n).groupBy(x -> x % 16).flatMap(group -> group, 64));
      case "share" -> {
        Flowable<Long> total = numbers(n).publish().autoConnect(4)
            .collect(() -> new long[1], (sum, item) -> sum[0] += item).map(sum -> sum[0]).toFlowable();
        yield sum(Flowable.merge(total, total, total, total));
      }
      case "timeout" -> sum(numbers(n).timeout(10, TimeUnit.SECONDS));
      case "map_parallel" -> sum(numbers(n).concatMapEager(
          x -> Flowable.fromCallable(() -> x * 3).subscribeOn(Schedulers.computation()), 64, 1));
      default -> throw new IllegalArgumentException("no case is called " + name);
    };
  }

  public static void main(String[] arguments) {
    int count = Integer.parseInt(arguments[1]);
    double limit = Double.parseDouble(arguments[2]) * 1e9;
    int runs = Math.max(1, 10_000 / count);
    double best = Double.MAX_VALUE;
    long result = 0;
    // The best of five rounds, so that the compiler has warmed up.
    for (int round = 0; round < 5; round++) {
      long start = System.nanoTime();
      long done = 0;
      do {
        for (int i = 0; i < runs; i++, done++) result = run(arguments[0], count);
      } while (System.nanoTime() - start < limit);
      best = Math.min(best, (System.nanoTime() - start) / 1e9 / done);
    }
    System.out.println(best + " " + result);
  }
}

//! The one pool of threads for work that only computes, such as encoding and compressing.
//!
//! A thread that waits for a socket or a disk is a plain thread. It hands blocks of work to an [`OrderedTasks`], goes
//! on reading, and takes the results back in order. So a job with one connection still uses every core.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result, catch_panic, lock};

/// A queue does this much work on its own thread first, so that a small job starts no pool.
const SMALL_BYTES: usize = 256 << 10;
/// The bytes that all queues together may hold, for each thread of the pool.
const QUEUED_BYTES_PER_THREAD: usize = 4 << 20;

/// It is `None` if the system refuses more threads. Each queue then does its own work.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads(threads()).thread_name(|index| format!("compute-{index}")).build().ok()
});
/// These count the queues that are past [`SMALL_BYTES`], and the threads that feed them.
static QUEUES: AtomicUsize = AtomicUsize::new(0);
static PRODUCERS: AtomicUsize = AtomicUsize::new(0);

/// The size of the pool: `RAYON_NUM_THREADS`, or else the number of cores. Asking does not start it.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| {
        let chosen = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
        chosen.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    });
    *THREADS
}

/// A queue of tasks that run on the pool, and whose results come back in the order of the tasks.
///
/// Its owner runs a task itself rather than wait for the pool to start it. So it waits only for a task that is running,
/// and no number of queues can deadlock, even on the pool's own threads. Dropping it cancels what has not started.
pub struct OrderedTasks<T> {
    /// Each task with the bytes that it holds.
    tasks: VecDeque<(Arc<Task<T>>, usize)>,
    queued_bytes: usize,
    total_bytes: usize,
    membership: Option<Membership>,
}

impl<T> Default for OrderedTasks<T> {
    fn default() -> Self {
        Self { tasks: VecDeque::new(), queued_bytes: 0, total_bytes: 0, membership: None }
    }
}

impl<T: Send + 'static> OrderedTasks<T> {
    /// Adds a task that holds about `bytes` of memory. It must not wait for a socket or a disk.
    ///
    /// Call [`Self::next_ready`] afterwards until it gives `None`, since that is what bounds the queue.
    pub fn push(&mut self, bytes: usize, work: impl FnOnce() -> T + Send + 'static) {
        self.total_bytes = self.total_bytes.saturating_add(bytes);
        if self.total_bytes > SMALL_BYTES {
            self.membership.get_or_insert_with(Membership::new);
        }
        // Once each core has a producer, handing work over gains nothing, and takes its data out of the core's cache.
        let has_idle_core = self.membership.is_some() && PRODUCERS.load(Relaxed) < threads();
        self.push_to(if has_idle_core { POOL.as_ref() } else { None }, bytes, Box::new(work));
    }

    fn push_to(&mut self, pool: Option<&ThreadPool>, bytes: usize, work: Work<T>) {
        let task = Arc::new(Task { work: Mutex::new(Some(work)), outcome: Mutex::new(None), done: Condvar::new() });
        self.tasks.push_back((task.clone(), bytes));
        self.queued_bytes += bytes;
        match pool {
            Some(pool) => pool.spawn(move || task.run()),
            None => task.run(),
        }
    }

    /// The oldest task's result, if it is ready. If the queue holds more than its share of memory, this waits for it.
    pub fn next_ready(&mut self) -> Option<Result<T>> {
        let is_done = lock(&self.tasks.front()?.0.outcome).is_some();
        let is_full = || self.queued_bytes > QUEUED_BYTES_PER_THREAD * threads() / QUEUES.load(Relaxed).max(1);
        if is_done || is_full() { self.wait_for_next() } else { None }
    }

    /// The oldest task's result, or `None` if no task is left. A task's panic is an error.
    pub fn wait_for_next(&mut self) -> Option<Result<T>> {
        let (task, bytes) = self.tasks.pop_front()?;
        self.queued_bytes -= bytes;
        task.run();
        let outcome = task.done.wait_while(lock(&task.outcome), |outcome| outcome.is_none());
        outcome.unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl<T> Drop for OrderedTasks<T> {
    fn drop(&mut self) {
        self.tasks.iter().for_each(|(task, _)| *lock(&task.work) = None);
    }
}

type Work<T> = Box<dyn FnOnce() -> T + Send>;

struct Task<T> {
    /// The first thread to take it runs it.
    work: Mutex<Option<Work<T>>>,
    outcome: Mutex<Option<Result<T>>>,
    done: Condvar,
}

impl<T> Task<T> {
    fn run(&self) {
        let Some(work) = lock(&self.work).take() else { return };
        let outcome = catch_panic(work).map_err(Error::internal);
        *lock(&self.outcome) = Some(outcome);
        self.done.notify_one();
    }
}

/// Counts a queue in [`QUEUES`], and its thread in [`PRODUCERS`]. A thread counts once, however many files it writes.
struct Membership {
    _queue: Counted,
    _producer: Arc<Counted>,
}

impl Membership {
    fn new() -> Self {
        thread_local!(static PRODUCER: RefCell<Weak<Counted>> = const { RefCell::new(Weak::new()) });
        let producer = PRODUCER.with_borrow(Weak::upgrade).unwrap_or_else(|| Arc::new(Counted::new(&PRODUCERS)));
        PRODUCER.set(Arc::downgrade(&producer));
        Self { _queue: Counted::new(&QUEUES), _producer: producer }
    }
}

/// Adds one to a counter for as long as it lives.
struct Counted(&'static AtomicUsize);

impl Counted {
    fn new(counter: &'static AtomicUsize) -> Self {
        counter.fetch_add(1, Relaxed);
        Self(counter)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn pool_of(threads: usize) -> Arc<ThreadPool> {
        Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
    }

    fn results<T: Send + 'static>(mut tasks: OrderedTasks<T>) -> Vec<T> {
        from_fn(|| tasks.wait_for_next()).map(Result::unwrap).collect()
    }

    #[test]
    fn results_keep_their_order_and_the_queue_stays_within_its_memory() {
        let (pool, mut tasks, mut taken) = (pool_of(4), OrderedTasks::default(), Vec::new());
        for number in 0..200 {
            let work = move || {
                thread::sleep(Duration::from_micros(number * 7919 % 500));
                number
            };
            tasks.push_to(Some(&pool), 1 << 20, Box::new(work));
            taken.extend(from_fn(|| tasks.next_ready()).map(Result::unwrap));
            assert!(tasks.queued_bytes <= QUEUED_BYTES_PER_THREAD * threads());
        }
        taken.extend(results(tasks));
        assert!(taken.into_iter().eq(0..200));
    }

    #[test]
    fn a_panic_is_the_error_of_its_own_task() {
        let (pool, mut tasks) = (pool_of(1), OrderedTasks::default());
        tasks.push_to(Some(&pool), 1, Box::new(|| panic!("out of range")));
        tasks.push_to(Some(&pool), 1, Box::new(|| 7));
        assert_eq!(tasks.wait_for_next().unwrap().unwrap_err().to_string(), "internal error: out of range");
        assert_eq!(results(tasks), [7]);
    }

    #[test]
    fn a_pool_of_one_thread_serves_many_threads_and_its_own_tasks() {
        fn leaves(pool: &Arc<ThreadPool>, depth: u32) -> usize {
            let mut tasks = OrderedTasks::default();
            for own in [pool.clone(), pool.clone(), pool.clone()] {
                tasks.push_to(Some(pool), 1, Box::new(move || if depth == 1 { 1 } else { leaves(&own, depth - 1) }));
            }
            results(tasks).into_iter().sum()
        }
        let pool = pool_of(1);
        thread::scope(|scope| (0..64).for_each(|_| drop(scope.spawn(|| assert_eq!(leaves(&pool, 4), 81)))));
    }

    #[test]
    fn dropping_the_queue_cancels_what_has_not_started() {
        let (pool, mut tasks) = (pool_of(1), OrderedTasks::default());
        let ((release, released), (ran, has_run)) = (mpsc::channel::<()>(), mpsc::channel());
        tasks.push_to(Some(&pool), 1, Box::new(move || released.recv().unwrap_or_default()));
        tasks.push_to(Some(&pool), 1, Box::new(move || ran.send(()).unwrap()));
        drop((tasks, release));
        assert!(has_run.recv().is_err());
    }

    #[test]
    fn small_work_stays_on_its_own_thread() {
        let mut tasks = OrderedTasks::default();
        tasks.push(SMALL_BYTES, || thread::current().id());
        assert_eq!(tasks.next_ready().unwrap().unwrap(), thread::current().id());
    }
}

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Barrier, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::*;
use crate::{Error, Result};

const LONG: f64 = 1e12;

/// The pool belongs to the process, so the tests take turns.
fn with_threads(count: usize) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = lock(&TURN);
    set_count(count);
    turn
}

fn unwatched<R>(work: impl FnOnce() -> R) -> R {
    watched(Box::new(|_| true), work)
}

fn run(total: usize, task: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    unwatched(|| for_each(0..total, LONG, |(): &mut (), index| task(index)))
}

fn wait_until(ready: impl Fn() -> bool) {
    let started = Instant::now();
    while !ready() {
        assert!(started.elapsed() < Duration::from_secs(20), "stuck");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_tree_of_merges_is_the_same_at_any_thread_count() {
    let tree = |total: usize| {
        let name = |(): &mut (), index: usize| Ok(index.to_string());
        unwatched(|| reduce(0..total, LONG, name, |a, b| *a = format!("({a} {b})"))).unwrap()
    };
    let mut trees = Vec::new();
    for count in [1, 2, 7, 64] {
        let _turn = with_threads(count);
        assert_eq!((tree(0), tree(5)), (None, Some("(((0 1) (2 3)) 4)".into())));
        trees.push(tree(1000));
    }
    assert!(trees.iter().all(|tree| *tree == trees[0]));
}

#[test]
fn sixty_four_threads_work_at_once() {
    let (_turn, arrived) = (with_threads(64), AtomicUsize::new(0));
    let meet = |_| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) == 64);
        Ok(())
    };
    run(64, meet).unwrap();
}

#[test]
fn a_slow_part_holds_up_no_other() {
    let (_turn, done) = (with_threads(3), AtomicUsize::new(0));
    let map = |(): &mut (), index: usize| {
        wait_until(|| index > 0 || done.load(SeqCst) == 499);
        done.fetch_add(1, SeqCst);
        Ok(index)
    };
    let sum = unwatched(|| reduce(0..500, LONG, map, |a, b| *a += b));
    assert_eq!(sum.unwrap(), Some(499 * 250));
}

#[test]
fn a_caller_does_not_wait_for_workers_that_are_busy_elsewhere() {
    let (_turn, all_busy, released) = (with_threads(4), Barrier::new(5), AtomicBool::new(false));
    let occupy = |_| {
        all_busy.wait();
        wait_until(|| released.load(SeqCst));
        Ok(())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| run(4, occupy).unwrap());
        all_busy.wait();
        run(100, |_| Ok(())).unwrap();
        released.store(true, SeqCst);
    });
}

#[test]
fn nothing_is_shared_outside_a_watch_or_inside_a_task() {
    let _turn = with_threads(4);
    let stays = || {
        let own = std::thread::current().id();
        for_each(0..20, LONG, |(): &mut (), _| {
            std::thread::sleep(Duration::from_millis(1));
            assert_eq!(std::thread::current().id(), own);
            Ok(())
        })
    };
    stays().unwrap();
    run(8, |_| stays()).unwrap();
}

#[test]
fn the_earliest_error_wins_and_a_panic_reaches_the_caller() {
    let _turn = with_threads(5);
    for _ in 0..200 {
        let fail = |column| if column % 7 == 6 { Err(Error::Range { column }) } else { Ok(()) };
        assert!(matches!(run(100, fail), Err(Error::Range { column: 6 })));
    }
    let panics = || run(100, |index| if index == 50 { panic!("on purpose") } else { Ok(()) });
    assert!(std::panic::catch_unwind(panics).is_err());
    run(100, |_| Ok(())).unwrap();
}

#[test]
fn an_interrupt_reaches_workers_while_the_caller_waits_for_them() {
    let (_turn, started) = (with_threads(2), Barrier::new(2));
    let caller = std::thread::current().id();
    let task = |(): &mut (), _| {
        started.wait();
        wait_until(|| std::thread::current().id() == caller || checkpoint().is_err());
        Ok(())
    };
    let outcome = watched(Box::new(|_| false), || for_each(0..2, LONG, task));
    assert!(matches!(outcome, Err(Error::Interrupted)));
}

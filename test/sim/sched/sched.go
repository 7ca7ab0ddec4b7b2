// Package sched runs blocking code in simulated time. Tasks are coroutines: one
// runs at a time, until it waits, and the order depends on nothing but what the
// tasks do.
package sched

import (
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sort"
	"time"
)

// Forever is a wait that only Wake ends.
const Forever time.Duration = -1

// Scheduler is a clock with the things that are due on it.
type Scheduler struct {
	now time.Duration
	// due has the next event last.
	due   []event
	tasks []*Task
}

// event calls do, or else resumes a task.
type event struct {
	at   time.Duration
	do   func()
	task *Task
}

// Now is the time since the start.
func (s *Scheduler) Now() time.Duration { return s.now }

// After calls do outside any task, behind all that is due by then.
func (s *Scheduler) After(delay time.Duration, do func()) { s.add(event{at: s.now + delay, do: do}) }

func (s *Scheduler) add(e event) {
	s.due = slices.Insert(s.due, sort.Search(len(s.due), func(i int) bool { return s.due[i].at <= e.at }), e)
}

// Step runs the next event, and reports whether there was one.
func (s *Scheduler) Step() bool {
	if len(s.due) == 0 {
		return false
	}
	next := s.due[len(s.due)-1]
	s.due, s.now = s.due[:len(s.due)-1], next.at
	if next.do != nil {
		next.do()
	} else if _, running := next.task.resume(); !running {
		next.task.Kill()
	}
	return true
}

// Close kills the tasks that are left.
func (s *Scheduler) Close() {
	for len(s.tasks) > 0 {
		s.tasks[0].Kill()
	}
}

// Task is one thread of control.
type Task struct {
	scheduler *Scheduler
	resume    func() (struct{}, bool)
	stop      func()
	yield     func(struct{}) bool

	waiting, woken bool
}

// killed unwinds a task's stack.
type killed struct{}

// Go starts a task behind all that is due now.
func (s *Scheduler) Go(run func(*Task)) *Task {
	t := &Task{scheduler: s}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		t.yield = yield
		growStack(0)
		run(t)
	})
	s.tasks = append(s.tasks, t)
	s.add(event{at: s.now, task: t})
	return t
}

// growStack has the stack copied once while it is empty, and not time and again
// from the depths of a JSON decoder.
//
//go:noinline
func growStack(at int) byte {
	if at == 0 {
		return 0 // The frame is claimed by now, and clearing it would be wasted.
	}
	var frame [24 << 10]byte
	return frame[at]
}

// Sleep lets time pass.
func (t *Task) Sleep(d time.Duration) {
	if d != Forever {
		t.scheduler.add(event{at: t.scheduler.now + d, task: t})
	}
	if !t.yield(struct{}{}) {
		panic(killed{})
	}
}

// Wait is Sleep that Wake cuts short, even one that came since the last Wait.
func (t *Task) Wait(limit time.Duration) {
	if !t.woken {
		t.waiting = true
		t.Sleep(limit)
	}
	t.waiting, t.woken = false, false
}

// Wake ends the task's present or next Wait.
func (t *Task) Wake() {
	if t.woken = true; t.waiting {
		t.unschedule()
		t.scheduler.add(event{at: t.scheduler.now, task: t})
	}
}

// Kill ends a task other than the running one, wherever it is. Its deferred
// calls do run, so whatever they could touch must be cut off first.
func (t *Task) Kill() {
	t.stop()
	t.unschedule()
	t.scheduler.tasks = slices.DeleteFunc(t.scheduler.tasks, func(other *Task) bool { return other == t })
}

func (t *Task) unschedule() {
	t.waiting = false
	t.scheduler.due = slices.DeleteFunc(t.scheduler.due, func(e event) bool { return e.task == t })
}

package scenario

import (
	"iter"
	"reflect"
	"slices"
	"time"
)

// Trial plays a scenario, and reports whether it fails in the way that is being looked for.
// played is the same scenario without the lines that did nothing, and with no two waits in a row.
type Trial func(Scenario) (played Scenario, fails bool)

// otherNoises is how many more seeds a line's removal is tried with, since it shifts every later delay.
const otherNoises = 4

type shrinker struct {
	best  Scenario
	trial Trial
}

// Shrink returns a scenario that still fails, and from which no line or word can be taken.
func Shrink(failing Scenario, trial Trial) Scenario {
	s := &shrinker{best: failing, trial: trial}
	for before := ""; before != s.best.String(); {
		before = s.best.String()
		s.try(s.best)
		for size := len(s.best) / 2; size > 0; size /= 2 {
			s.dropLines(size, isAct)
		}
		s.dropLines(1, func(Line) bool { return true })
		s.simplifyWords()
		if before == s.best.String() {
			s.dropWithOtherNoise()
		}
	}
	return s.best
}

// try keeps a candidate that fails, in its tidy form if that does too.
func (s *shrinker) try(candidate Scenario) bool {
	played, fails := s.trial(candidate)
	if !fails {
		return false
	}
	if s.best = candidate; len(played) < len(candidate) {
		if _, fails := s.trial(played); fails {
			s.best = played
		}
	}
	return true
}

// isAct leaves out the waits, so that what remains keeps its moment, and the set-up.
func isAct(line Line) bool {
	switch line.Step.(type) {
	case Wait, Until:
		return false
	}
	return !isSetUp(line)
}

// dropLines tries to do without the picked ones in each run of so many lines, from the end.
func (s *shrinker) dropLines(size int, picked func(Line) bool) {
	for end := len(s.best); end > 0; end = min(end-size, len(s.best)) {
		begin := max(end-size, 0)
		if kept := slices.DeleteFunc(slices.Clone(s.best[begin:end]), picked); len(kept) < end-begin {
			s.try(slices.Concat(s.best[:begin], kept, s.best[end:]))
		}
	}
}

func (s *shrinker) dropWithOtherNoise() {
	if _, noisy := s.best[0].Step.(Noise); !noisy {
		return
	}
	for i := len(s.best) - 1; i > 0; i = min(i, len(s.best)) - 1 {
		for seed := range uint64(otherNoises) {
			if s.try(slices.Concat(Scenario{{Step: Noise{seed + 1}}}, s.best[1:i], s.best[i+1:])) {
				break
			}
		}
	}
}

func (s *shrinker) simplifyWords() {
	for i := 0; i < len(s.best); i++ {
		for again := true; again && i < len(s.best); {
			again = false
			for step := range simpler(s.best[i].Step) {
				candidate := slices.Clone(s.best)
				if candidate[i].Step = step; s.try(candidate) {
					again = true
					break
				}
			}
		}
	}
}

// simpler yields a step with one word gone, or with less in it.
func simpler(step Step) iter.Seq[Step] {
	return func(yield func(Step) bool) {
		if preview, is := step.(Preview); is && !yield(Start(preview)) {
			return
		}
		for field, value := range reflect.ValueOf(step).Fields() {
			for _, less := range lesser(value, isBare(field)) {
				changed := reflect.New(reflect.TypeOf(step)).Elem()
				changed.Set(reflect.ValueOf(step))
				changed.FieldByIndex(field.Index).Set(less)
				if !yield(changed.Interface()) {
					return
				}
			}
		}
	}
}

// lesser keeps a bare word, without which the next would be read in its place.
func lesser(value reflect.Value, bare bool) (values []reflect.Value) {
	if value.IsZero() {
		return nil
	}
	if !bare {
		values = append(values, reflect.Zero(value.Type()))
	}
	add := func(less any) {
		if other := reflect.ValueOf(less); !other.IsZero() && !other.Equal(value) {
			values = append(values, other)
		}
	}
	switch v := value.Interface().(type) {
	case time.Duration:
		add((v / 2).Truncate(time.Second))
		add(v.Truncate(time.Second))
	case int:
		add(v / 2)
	case []string:
		if len(v) > 1 {
			values = append(values, reflect.ValueOf(v[1:]), reflect.ValueOf(v[:len(v)-1]))
		}
	}
	return values
}

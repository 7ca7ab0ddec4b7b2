// Package scenario is the text that says what happens in a simulated run, in the manner of the rollout stories:
//
//	product effects=fuse
//	device gw-1 bootloader=grub
//	start c1 bundle=2
//	until gw-1 gap
//	gw-1: cut-power for=5s
//
// steps.go has the vocabulary.
package scenario

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Step is one of the types in steps.go.
type Step any

// Line is a step, with the device that it happens to if there is one.
type Line struct {
	Device string
	Step   Step
}

// Scenario is a set-up, and then what happens.
type Scenario []Line

// Split returns the set-up, and the rest.
func (s Scenario) Split() (setUp, rest Scenario) {
	for i, line := range s {
		if !isSetUp(line) {
			return s[:i], s[i:]
		}
	}
	return s, nil
}

func isSetUp(line Line) bool {
	switch line.Step.(type) {
	case Noise, Product, Release, Fleet, Operator, Device:
		return true
	}
	return false
}

// Story is a scenario with a title.
type Story struct {
	Title string
	Scenario
}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

func spell(name string) string { return strings.ToLower(wordBreak.ReplaceAllString(name, "$1-$2")) }

var verbs = func() map[reflect.Type]string {
	verbs := map[reflect.Type]string{}
	for _, step := range steps {
		verbs[reflect.TypeOf(step)] = spell(reflect.TypeOf(step).Name())
	}
	return verbs
}()

// Verb is the first word of a step's line.
func Verb(step Step) string { return verbs[reflect.TypeOf(step)] }

func isBare(field reflect.StructField) bool { return field.Tag.Get("word") == "bare" }

func (l Line) String() string {
	words := []string{Verb(l.Step)}
	if l.Device != "" {
		words = []string{l.Device + ":", words[0]}
	}
	for field, value := range reflect.ValueOf(l.Step).Fields() {
		switch {
		case value.IsZero():
		case isBare(field):
			words = append(words, format(value))
		case value.Kind() == reflect.Bool:
			words = append(words, spell(field.Name))
		default:
			words = append(words, spell(field.Name)+"="+format(value))
		}
	}
	return strings.Join(words, " ")
}

func format(value reflect.Value) string {
	if value.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	var elements []string
	for _, element := range value.Seq2() {
		elements = append(elements, format(element))
	}
	return strings.Join(elements, ",")
}

func (s Scenario) String() string {
	var text strings.Builder
	for _, line := range s {
		fmt.Fprintln(&text, line)
	}
	return text.String()
}

func (s Story) String() string { return "== " + s.Title + "\n" + s.Scenario.String() }

// Parse reads stories. Each begins with "== Title", which a single one may leave out. "#" begins a comment.
func Parse(text string) (stories []Story, err error) {
	for i, row := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if title, isTitle := strings.CutPrefix(strings.TrimSpace(row), "=="); isTitle {
			stories = append(stories, Story{Title: strings.TrimSpace(title)})
			continue
		}
		row, _, _ = strings.Cut(row, "#")
		words := strings.Fields(row)
		if len(words) == 0 {
			continue
		}
		line, err := parseLine(words)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w; test/sim/scenario/steps.go lists the steps", i+1, err)
		}
		if len(stories) == 0 {
			stories = append(stories, Story{})
		}
		last := &stories[len(stories)-1]
		last.Scenario = append(last.Scenario, line)
	}
	return stories, nil
}

func parseLine(words []string) (line Line, err error) {
	if device, named := strings.CutSuffix(words[0], ":"); named && len(words) > 1 {
		line.Device, words = device, words[1:]
	}
	i := slices.IndexFunc(steps, func(step Step) bool { return Verb(step) == words[0] })
	if i < 0 {
		return line, fmt.Errorf("%q is no step", words[0])
	}
	step := reflect.New(reflect.TypeOf(steps[i])).Elem()
	for _, word := range words[1:] {
		if err := setWord(step, word); err != nil {
			return line, fmt.Errorf("%s does not take %q: %w", words[0], word, err)
		}
	}
	line.Step = step.Interface()
	return line, nil
}

// setWord gives a word to the field that it names, or else to the first bare one that is free.
func setWord(step reflect.Value, word string) error {
	key, text, hasValue := strings.Cut(word, "=")
	var free reflect.Value
	for field, value := range step.Fields() {
		isFlag := value.Kind() == reflect.Bool
		switch {
		case isBare(field) && !free.IsValid() && value.IsZero():
			free = value
		case isBare(field) || spell(field.Name) != key || isFlag == hasValue:
		case isFlag:
			value.SetBool(true)
			return nil
		default:
			return set(value, text)
		}
	}
	if hasValue || !free.IsValid() {
		return errors.New("it has no such word")
	}
	return set(free, word)
}

func set(value reflect.Value, text string) (err error) {
	switch into := value.Addr().Interface().(type) {
	case *time.Duration:
		*into, err = time.ParseDuration(text)
	case *[]string, *[]int:
		for part := range strings.SplitSeq(text, ",") {
			value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
			if err := set(value.Index(value.Len()-1), part); err != nil {
				return err
			}
		}
	default:
		if _, err = fmt.Sscanln(text, into); err == nil && value.CanInt() && value.Int() < 0 {
			err = errors.New("it is negative")
		}
	}
	return err
}

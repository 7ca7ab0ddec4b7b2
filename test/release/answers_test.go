package release_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// answers are what a program said, by question.
type answers map[string]string

// readAnswers lets the answers of a later file take the place of an earlier one's.
func readAnswers(t testing.TB, paths ...string) answers {
	t.Helper()
	read := answers{}
	for _, path := range paths {
		for _, file := range txtar.Parse(readFile(t, path)).Files {
			read[file.Name] = string(file.Data)
		}
	}
	return read
}

func (a answers) write(t testing.TB, path, comment string) {
	t.Helper()
	archive := &txtar.Archive{Comment: []byte(comment + "\n")}
	for _, question := range slices.Sorted(maps.Keys(a)) {
		archive.Files = append(archive.Files, txtar.File{Name: question, Data: []byte(a[question])})
	}
	writeFile(t, path, txtar.Format(archive))
}

// unlike returns the answers that the others do not have.
func (a answers) unlike(others answers) answers {
	rest := maps.Clone(a)
	maps.DeleteFunc(rest, func(question, answer string) bool { return others[question] == answer })
	return rest
}

func (a answers) mustMatch(t testing.TB, recorded answers) {
	t.Helper()
	both := maps.Clone(recorded)
	maps.Copy(both, a)
	for _, question := range slices.Sorted(maps.Keys(both)) {
		if diff := cmp.Diff(strings.Split(recorded[question], "\n"), strings.Split(a[question], "\n")); diff != "" {
			t.Errorf("%s (-recorded +now):\n%s", question, diff)
		}
	}
}

// asLines ends a text with a line end, as txtar demands, and says if it had none.
func asLines(text []byte) string {
	if len(text) == 0 || bytes.HasSuffix(text, []byte("\n")) {
		return string(text)
	}
	return string(text) + "\n(no line end)\n"
}

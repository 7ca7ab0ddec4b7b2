package release_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/test/rig/rigtest"
)

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return content
}

func writeFile(t testing.TB, path string, content []byte) {
	t.Helper()
	rigtest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rigtest.Must(t, os.WriteFile(path, content, 0o644))
}

// copyOf returns a copy of a directory, since opening a recording may change it.
func copyOf(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	rigtest.Must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func glob(t testing.TB, dir fs.FS, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := fs.Glob(dir, pattern)
		rigtest.Must(t, err)
		names = append(names, matches...)
	}
	return names
}

func decode[Value any](t testing.TB, encoded []byte) (value Value) {
	t.Helper()
	if err := json.Unmarshal(encoded, &value); err != nil {
		t.Fatalf("%v, in:\n%s", err, encoded)
	}
	return value
}

func encode(t testing.TB, value any, options ...json.Options) []byte {
	t.Helper()
	encoded, err := json.Marshal(value, append(options, json.Deterministic(true))...)
	rigtest.Must(t, err)
	return encoded
}

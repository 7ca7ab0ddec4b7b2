// Package manual_test holds the manual to the product: what it links to, and
// the commands, flags, make targets, tests and packages that it names, exist.
package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pawl/test/rig/rigtest"
)

const checkout = "../.."

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	makeCommand = regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)")
	testName    = regexp.MustCompile("`((?:Test|Fuzz)\\w+|\\w+\\.txtar)`")
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return string(content)
}

// files returns the content of the checkout's files that match, by path.
func files(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(checkout, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			found[path] = read(t, path)
		}
	}
	return found
}

func pages(t *testing.T) map[string]string { return files(t, "*.md", "docs/*.md", "examples/*.md") }

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: the link %s leads nowhere", path, match[0][1:])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, checkout+"/README.md")
	for path := range files(t, "docs/*.md") {
		if !strings.Contains(readme, "(docs/"+filepath.Base(path)+")") {
			t.Errorf("the README does not link to %s", path)
		}
	}
}

// expectNamed checks that each name that a pattern finds in the manual is in one of the sources, as form has it.
func expectNamed(t *testing.T, pattern *regexp.Regexp, sources map[string]string, form func(name string) string) {
	var all strings.Builder
	for path, content := range sources {
		all.WriteString(path + "\n" + content)
	}
	for path, page := range pages(t) {
		for _, match := range pattern.FindAllStringSubmatch(page, -1) {
			if !regexp.MustCompile(form(match[1])).MatchString(all.String()) {
				t.Errorf("%s names %s, which does not exist", path, match[1])
			}
		}
	}
}

func TestNamedMakeTargetsExist(t *testing.T) {
	expectNamed(t, makeCommand, files(t, "Makefile", "mk/*.mk"), func(name string) string { return "\n" + name + ":" })
}

func TestNamedTestsExist(t *testing.T) {
	sources := files(t, "*/*/*_test.go", "*/*/*/*_test.go", "*/*/*/*/*_test.go", "test/*/testdata/*.txtar", "test/*/*/testdata/*.txtar")
	expectNamed(t, testName, sources, func(name string) string { return "(func |/)" + name + `\b` })
}

func TestTheArchitectureListsEveryPackage(t *testing.T) {
	listed, err := exec.Command("go", "list", "pawl/internal/...").Output()
	rigtest.Must(t, err)
	page := read(t, checkout+"/docs/architecture.md")
	for name := range strings.FieldsSeq(string(listed)) {
		if name = strings.TrimPrefix(name, "pawl/internal/"); !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/architecture.md lacks package %s", name)
		}
	}
}

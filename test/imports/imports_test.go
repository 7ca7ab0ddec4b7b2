// Package imports_test holds the architecture's rules on who may import what.
package imports_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/test/rig/rigtest"
)

var update = flag.Bool("update", false, "rewrite the list of the device's modules")

// pure are the packages that decide. They touch no clock, disk or network.
var pure = []string{
	"pawl/internal/device/campaign", "pawl/internal/platform/clock", "pawl/internal/wire/digest", "pawl/internal/device/effect", "pawl/internal/fleet/rollout",
	"pawl/internal/wire/protocol", "pawl/internal/wire/reason", "pawl/internal/wire/slot", "pawl/internal/wire/statement", "pawl/internal/device/window",
}

// doIO are the packages, with all below them, that reach outside the process.
var doIO = []string{"os", "net", "syscall", "log", "database", "runtime", "crypto/rand", "crypto/tls", "path/filepath", "golang.org/x/sys"}

// pureModules are what a pure package may import from outside the standard library.
var pureModules = []string{"github.com/dustin/go-humanize/english", "github.com/go-jose/go-jose/v4", "github.com/go-json-experiment/json"}

// impureCalls are those of packages that are otherwise harmless.
var impureCalls = map[string][]string{
	"time": {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker", "LoadLocation"},
	"fmt":  {"Print", "Printf", "Println", "Scan", "Scanf", "Scanln"},
	"rand": {"N", "Int", "IntN", "Int64", "Int64N", "Uint64", "Float64", "Perm", "Shuffle"},
}

// notOnADevice is what the device's program must not link, with all below it.
var notOnADevice = []string{
	"pawl/internal/fleet", "pawl/internal/fleet/cli", "pawl/internal/fleet/authority", "pawl/internal/demo", "pawl/internal/rauc/simulated",
	"pawl/test", "testing", "database", "html/template",
}

// list asks go list about packages as they are built for release.
func list(t *testing.T, format string, args ...string) []string {
	t.Helper()
	command := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	listed, err := command.Output()
	rigtest.Must(t, err)
	return slices.Compact(slices.Sorted(strings.Lines(string(listed))))
}

func within(roots []string, importPath string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return importPath == root || strings.HasPrefix(importPath, root+"/") })
}

func mayBePure(importPath string) bool {
	switch first, _, _ := strings.Cut(importPath, "/"); {
	case first == "pawl":
		return slices.Contains(pure, importPath)
	case strings.Contains(first, "."):
		return within(pureModules, importPath)
	}
	return importPath == "net/url" || !within(doIO, importPath)
}

func TestPurePackagesDoNoIO(t *testing.T) {
	for _, line := range list(t, "{{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}", pure...) {
		name := strings.TrimSpace(line)
		if name == "" {
			continue
		}
		source, err := os.ReadFile(name) // Read here, so that a cached result depends on it.
		rigtest.Must(t, err)
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
		rigtest.Must(t, err)
		for node := range ast.Preorder(file) {
			if fault := impurity(node); fault != "" {
				t.Errorf("%s: a pure package %s", files.Position(node.Pos()), fault)
			}
		}
	}
}

func impurity(node ast.Node) string {
	switch node := node.(type) {
	case *ast.ImportSpec:
		if imported, _ := strconv.Unquote(node.Path.Value); !mayBePure(imported) {
			return "imports " + imported
		}
	case *ast.SelectorExpr:
		if owner, named := node.X.(*ast.Ident); named && slices.Contains(impureCalls[owner.Name], node.Sel.Name) {
			return "uses " + owner.Name + "." + node.Sel.Name
		}
	case *ast.GoStmt:
		return "starts a goroutine"
	}
	return ""
}

func TestDeviceLinksNoServerCode(t *testing.T) {
	for _, line := range list(t, `{{.ImportPath}} {{join .Imports " "}}`, "-deps", "pawl/cmd/pawl") {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if within(notOnADevice, imported) {
				t.Errorf("%s brings %s onto the device", packages[0], imported)
			}
		}
	}
}

// Each module costs flash on every device, so a new one must show in review.
func TestDeviceModulesAreListed(t *testing.T) {
	listFile := "testdata/device-modules.txt"
	got := strings.TrimSpace(strings.Join(list(t, "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "-deps", "pawl/cmd/pawl"), "")) + "\n"
	if *update {
		rigtest.Must(t, os.WriteFile(listFile, []byte(got), 0o644))
	}
	want, err := os.ReadFile(listFile)
	rigtest.Must(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the device's modules changed; if the size is worth it, run: go test ./test/imports -update\n%s", diff)
	}
}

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
	"pawl/internal/wire/digest", "pawl/internal/wire/longpoll", "pawl/internal/wire/protocol", "pawl/internal/wire/reason", "pawl/internal/wire/slot", "pawl/internal/wire/statement", "pawl/internal/wire/visible",
	"pawl/internal/platform/clock", "pawl/internal/device/campaign", "pawl/internal/device/effect", "pawl/internal/device/window", "pawl/internal/fleet/rollout",
}

// doIO are the packages, with all below them, that reach outside the process.
var doIO = []string{"os", "net", "syscall", "log", "database", "runtime", "crypto/rand", "crypto/tls", "path/filepath", "golang.org/x/sys"}

// pureModules are what a pure package may import from outside the standard library.
var pureModules = []string{"github.com/dustin/go-humanize/english", "github.com/go-json-experiment/json"}

// impureCalls are those of packages that are otherwise harmless.
var impureCalls = map[string][]string{
	"time": {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker", "LoadLocation"},
	"fmt":  {"Print", "Printf", "Println", "Scan", "Scanf", "Scanln"},
	"rand": {"N", "Int", "IntN", "Int64", "Int64N", "Uint64", "Float64", "Perm", "Shuffle"},
}

// notOnADevice is what the device's program must not link, with all below it.
var notOnADevice = []string{"pawl/internal/fleet", "pawl/internal/demo", "pawl/internal/rauc/simulated", "pawl/test", "testing", "database", "html/template"}

// layers are the folders of internal, each with the others that it may import.
var layers = map[string][]string{
	"wire":     {},
	"platform": {"wire"},
	"rauc":     {"wire", "platform"},
	"device":   {"wire", "platform", "rauc"},
	"fleet":    {"wire", "platform", "rauc"},
	"demo":     {"wire", "platform", "rauc", "device", "fleet"},
}

var databaseDrivers = []string{"database/sql", "modernc.org/sqlite", "github.com/jackc/pgx", "github.com/pressly/goose"}

// neverLinked is what some packages must not link, however indirectly, with all below it.
var neverLinked = map[string][]string{
	"pawl/internal/device/hook/...":      {"pawl/internal/device/agent"},
	"pawl/internal/device/config":        {"pawl/internal/device/agent"},
	"pawl/internal/device/agent/...":     {"pawl/internal/device/cli"},
	"pawl/internal/demo/board":           {"pawl/internal/device/cli"},
	"pawl/internal/fleet/client":         slices.Concat(databaseDrivers, []string{"pawl/internal/fleet/service", "pawl/internal/fleet/store"}),
	"pawl/internal/fleet/service":        databaseDrivers,
	"pawl/internal/fleet/store/memstore": databaseDrivers,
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

func layerOf(importPath string) (layer string, isInternal bool) {
	rest, isInternal := strings.CutPrefix(importPath, "pawl/internal/")
	layer, _, _ = strings.Cut(rest, "/")
	return layer, isInternal
}

func TestEachLayerImportsOnlyThoseBelowIt(t *testing.T) {
	for _, line := range list(t, `{{.ImportPath}} {{join .Imports " "}}`, "pawl/internal/...") {
		packages := strings.Fields(line)
		own, _ := layerOf(packages[0])
		if layers[own] == nil {
			t.Errorf("%s is in no layer", packages[0])
		}
		for _, imported := range packages[1:] {
			if layer, isInternal := layerOf(imported); isInternal && layer != own && !slices.Contains(layers[own], layer) {
				t.Errorf("%s imports %s", packages[0], imported)
			}
		}
	}
}

func TestSomePackagesStayApart(t *testing.T) {
	for packages, forbidden := range neverLinked {
		for _, line := range list(t, "{{.ImportPath}}", "-deps", packages) {
			// Any package may name the driver's interface, as a UUID does to be scanned.
			if linked := strings.TrimSpace(line); within(forbidden, linked) && linked != "database/sql/driver" {
				t.Errorf("%s links %s", packages, linked)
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

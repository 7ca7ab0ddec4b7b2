//go:build dist

package dist_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/CycloneDX/cyclonedx-go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"pawl/test/rig/rigtest"
)

// released returns the names of the release's programs.
func released() []string {
	names := []string{"pawl-fleet-linux-" + runtime.GOARCH, "pawl-demo-linux-" + runtime.GOARCH}
	for arch := range devices {
		names = append(names, "pawl-linux-"+arch)
	}
	return names
}

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	rigtest.Must(t, json.Unmarshal(content, &value))
	return value
}

func billOf(t *testing.T, program string) cyclonedx.BOM {
	t.Helper()
	return readJSON[cyclonedx.BOM](t, filepath.Join(dist, program+".cdx.json"))
}

func licenceIDs(component cyclonedx.Component) (ids []string) {
	for _, each := range *component.Licenses {
		if each.License.ID != "" {
			ids = append(ids, each.License.ID)
		}
	}
	return ids
}

// The schema is the standard's own, and has SPDX's list of licences.
func TestBillsOfMaterialsAreValidCycloneDX(t *testing.T) {
	const base = "http://cyclonedx.org/schema/"
	module := strings.TrimSpace(run(t, checkout, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go"))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for name, pattern := range map[string]string{"bom-1.6.schema.json": "bom-1.6.*.json", "spdx.schema.json": "spdx.*.json", "jsf-0.82.schema.json": "jsf-0.82.*.json"} {
		files, _ := filepath.Glob(filepath.Join(module, "schema", pattern)) // The pattern is valid.
		if len(files) != 1 {
			t.Fatalf("%s matches %q", pattern, files)
		}
		rigtest.Must(t, compiler.AddResource(base+name, readJSON[any](t, files[0])))
	}
	schema, err := compiler.Compile(base + "bom-1.6.schema.json")
	rigtest.Must(t, err)
	for _, program := range released() {
		if err := schema.Validate(readJSON[any](t, filepath.Join(dist, program+".cdx.json"))); err != nil {
			t.Errorf("%s: %v", program, err)
		}
	}
}

func TestBillsOfMaterialsListWhatEachProgramLinks(t *testing.T) {
	sums := run(t, dist, "cat", "SHA256SUMS")
	expectIn(t, sums, "  pawl-fleet-linux-oci.tar\n")
	for _, program := range released() {
		bill := billOf(t, program)
		own := bill.Metadata.Component
		expectIn(t, sums, (*own.Hashes)[0].Value+"  "+program+"\n", "  "+program+".cdx.json\n")
		if own.Version != version || !slices.Equal(licenceIDs(*own), []string{"Apache-2.0"}) {
			t.Errorf("%s is %s under %q", program, own.Version, licenceIDs(*own))
		}

		record := run(t, dist, "go", "version", "-m", program)
		linked := []string{"stdlib v" + regexp.MustCompile(`: go([\w.]+)`).FindStringSubmatch(record)[1]}
		for _, match := range regexp.MustCompile(`\tdep\t(\S+)\t(\S+)`).FindAllStringSubmatch(record, -1) {
			linked = append(linked, match[1]+" "+match[2])
		}
		var listed, needed []string
		for _, each := range *bill.Dependencies {
			if each.Dependencies != nil {
				needed = append(needed, *each.Dependencies...)
			}
		}
		texts := run(t, dist, "cat", own.Name+".licences")
		for _, component := range *bill.Components {
			listed = append(listed, component.Name+" "+component.Version)
			if len(licenceIDs(component)) == 0 || !slices.Contains(needed, component.BOMRef) {
				t.Errorf("%s: %s has no known licence, or nothing depends on it", program, component.Name)
			}
			if heading := "==> " + strings.Replace(component.Name, "stdlib", "Go", 1) + ": "; !strings.Contains(texts, heading) {
				t.Errorf("%s.licences lacks %s", own.Name, component.Name)
			}
		}
		if !slices.Equal(listed, linked) {
			t.Errorf("%s links\n%q\nbut its bill has\n%q", program, linked, listed)
		}
	}
}

func TestLicencesOfPartsOfAModuleAreFound(t *testing.T) {
	found := map[string]cyclonedx.Component{}
	for _, component := range *billOf(t, "pawl-fleet-linux-"+runtime.GOARCH).Components {
		found[component.Name] = component
	}
	// The first is the module's, and the second that of a package in it.
	if ids := licenceIDs(found["github.com/go-jose/go-jose/v4"]); !slices.Equal(ids, []string{"Apache-2.0", "BSD-3-Clause"}) {
		t.Errorf("go-jose is under %q", ids)
	}
	// Its notices quote that licence for a module that is not linked.
	if ids := licenceIDs(found["modernc.org/sqlite"]); slices.Contains(ids, "MPL-2.0") {
		t.Errorf("SQLite is under %q", ids)
	}
}

func TestYoctoAndBuildrootDeclareTheDevicesLicences(t *testing.T) {
	var ids []string
	for arch := range devices {
		bill := billOf(t, "pawl-linux-"+arch)
		for _, component := range append(*bill.Components, *bill.Metadata.Component) {
			ids = append(ids, licenceIDs(component)...)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	recipe := run(t, checkout, "cat", "packaging/meta-pawl/recipes-core/pawl/pawl.bb")
	expectIn(t, recipe, `LICENSE = "`+strings.Join(ids, " & ")+`"`)
	expectIn(t, run(t, checkout, "cat", "packaging/buildroot/package/pawl/pawl.mk"), "PAWL_LICENSE = "+strings.Join(ids, ", ")+"\n")

	for _, text := range []string{recipe, run(t, checkout, "cat", "packaging/meta-pawl/classes-recipe/pawl-bundle.bbclass")} {
		pinned := regexp.MustCompile(`beginline=(\d+);endline=(\d+);md5=(\w+)`).FindStringSubmatch(text)
		expectIn(t, run(t, dist, "sh", "-c", `sed -n "$0,$1p" pawl.licences | md5sum`, pinned[1], pinned[2]), pinned[3])
	}
}

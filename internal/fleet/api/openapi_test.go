package api_test

import (
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// Clients are generated from the document, so each change to it must show in review.
func TestTheOpenAPIDocumentIsTheRecordedOne(t *testing.T) {
	const golden = "testdata/openapi.json"
	f := fleettest.Start(t, "")
	served := jsontext.Value(strings.ReplaceAll(send(t, f, "GET /openapi.json", "", "").body, f.URL, "https://fleet.example.com"))
	rigtest.Must(t, served.Indent(jsontext.WithIndent("  ")))
	got := string(served) + "\n"
	if *update {
		rigtest.Must(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(fleettest.Get(os.ReadFile(golden))(t)), got); diff != "" {
		t.Errorf("the API has changed; if that is meant, run this test with -update\n%s", diff)
	}
}

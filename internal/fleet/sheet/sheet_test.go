package sheet_test

import (
	"encoding/csv"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"gw-1": "gw-1", "2.0": "2.0", "a, \"b\"\nc": "a, \"b\"\nc", "site=lyon": "site=lyon",
		"=1+1": "'=1+1", "+49": "'+49", "-x": "'-x", "@sum": "'@sum", "\tx": "'\tx", " =1": "' =1", "a;=1": "a;'=1", "a\n=1": "a\n'=1",
	} {
		var file strings.Builder
		rigtest.Must(t, sheet.Devices.Write(&file, func(fleet.Paging) (fleet.Page[fleet.Device], error) {
			return fleet.Page[fleet.Device]{Items: []fleet.Device{{ID: statement.DeviceID(text)}}}, nil
		}))
		if rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll(); err != nil || len(rows) != 2 || rows[1][0] != want {
			t.Errorf("%q is written as %q (%v)", text, file.String(), err)
		}
	}
}

func TestHalfAListDoesNotPassForAFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = sheet.Devices.Serve(w, "devices", func(paging fleet.Paging) (page fleet.Page[fleet.Device], err error) {
			if page.Items = make([]fleet.Device, paging.Limit); paging.After == "" {
				page.Next = "more"
			} else if r.URL.Path == "/broken" {
				err = errors.New("the database is gone")
			}
			return page, err
		})
	}))
	defer server.Close()
	for path, whole := range map[string]bool{"/whole": true, "/broken": false} {
		response, err := http.Get(server.URL + path)
		rigtest.Must(t, err)
		rows, err := csv.NewReader(response.Body).ReadAll()
		response.Body.Close()
		if (err == nil) != whole || whole && len(rows) != 1+2*fleet.MaxPageSize {
			t.Errorf("%s: %d rows, %v", path, len(rows), err)
		}
	}
}

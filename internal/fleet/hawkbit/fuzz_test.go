package hawkbit_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// A body is taken, or refused in hawkBit's form with nothing changed. No text of it is a fault of the server, or gets a control character into a label.
func FuzzBody(fuzz *testing.F) {
	f := start(fuzz, "")
	f.Launch("2.0", fleet.Spec{MaxFailurePercent: 100})
	for route := range uint8(3) {
		fuzz.Add(route, fleettest.Feedback("closed", "failure"))
		fuzz.Add(route, `{"mode":"merge","data":{"version":"2.0","A b":1,"c":"\u0000\ud800\u001b[2J","d":null}}`)
	}
	fuzz.Add(uint8(1), `{"status":{"execution":"PROCEEDING","result":{"finished":"none","progress":{"cnt":1}},"details":["LastError: \u0000",null]}}`)
	devices := 0
	fuzz.Fuzz(func(t *testing.T, route uint8, body string) {
		devices++
		c := f.For(t).Controller(statement.DeviceID(fmt.Sprint("gw-", devices)), "1.0")
		action, _ := c.Offer()
		routes := []string{"PUT /configData", "POST " + action + "/feedback", "POST " + strings.Replace(action, "deploymentBase", "cancelAction", 1) + "/feedback"}
		method, target, _ := strings.Cut(routes[int(route)%len(routes)], " ")
		before, reply := show(t, f, c.ID), c.Send(method, target, body)
		after := show(t, f, c.ID)
		if reply.Status >= http.StatusInternalServerError || strings.ContainsFunc(fmt.Sprint(after.Version, after.Labels), unicode.IsControl) {
			t.Fatalf("%d %s, and the device is %#v", reply.Status, reply.Body, after.Device)
		}
		if after.SeenAt = before.SeenAt; reply.Status != http.StatusOK {
			conforms[exceptionInfo](t, reply, reply.Status)
			same(t, "the device", after, before)
		}
		fetch[ddiControllerBase](t, c, "")
	})
}

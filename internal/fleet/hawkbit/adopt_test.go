package hawkbit_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

func tokenOf(device int) string { return fmt.Sprintf("5ec2e7%026x", device) }

func adopt(t *testing.T, f *fleettest.Fleet, list string) fleet.Imported {
	t.Helper()
	return fleettest.Get(f.Devices.AdoptList(t.Context(), admin, strings.NewReader(list)))(t)
}

func TestAListIsAdoptedWholeAndOnce(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		const devices = 600
		f, list := startStill(t, database), "controllerId,securityToken,version,compatible,site\n"
		for i := range devices {
			list += fmt.Sprintf("gw-%d,%s,1.0,gateway,lyon\n", i, tokenOf(i))
		}
		before := f.Load().Writes
		same(t, "a bad last row", fleettest.Refusal(f.Devices.AdoptList(t.Context(), admin, strings.NewReader(list+"gw-x1,short\n"))), reason.BadDeviceList)
		preview := fleettest.Get(f.Devices.PreviewAdoptList(t.Context(), admin, strings.NewReader(list)))(t)
		same(t, "the dry run", []int{preview.Added, len(preview.Additions), int(f.Load().Writes - before)}, []int{devices, fleet.MaxImportSample, 0})
		same(t, "added", adopt(t, f, list).Added, devices)
		same(t, "its transactions", f.Load().Writes-before, 2)
		same(t, "again", adopt(t, f, list).Unchanged, devices)

		c := f.NewController("gw-599", "TargetToken "+tokenOf(599))
		same(t, "its board before any poll", show(t, f, c.ID).Compatible, "gateway")
		f.Launch("2.0", fleet.Spec{Selector: "site=lyon, id=gw-599"})
		c.Install().Tell("2.0")
		same(t, "again, after an update", []any{adopt(t, f, list).Unchanged, show(t, f, c.ID).Version}, []any{devices, "2.0"})

		said := fmt.Sprint(preview)
		for _, path := range []string{"audit", "devices?limit=1000", "devices/gw-599", "devices/gw-599/timeline"} {
			said += f.NewController("", "Bearer "+f.AdminToken).Must(http.MethodGet, f.URL+"/api/v1/"+path, "")
		}
		same(t, "a token is shown", strings.Contains(said, "5ec2e7"), false)
	})
}

func TestAListUndoesNoRevocationAndNoMove(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	gateway := "GatewayToken " + f.Token("shared", fleet.Gateway)
	f.NewController("gw-1", gateway).Poll()
	f.Puppet("gw-2", nil)
	fleettest.Get(f.Devices.Revoke(t.Context(), admin, "gw-1", fleet.RevokeRequest{}))(t)
	adopted := adopt(t, f, "id,token\ngw-1,"+tokenOf(1)+"\ngw-2,\n")
	same(t, "skipped, and with no token", []int{adopted.Skipped.Count, adopted.WithoutToken}, []int{1, 1})
	revoked, moved := f.NewController("gw-1", "TargetToken "+tokenOf(1)), f.NewController("gw-2", gateway)
	one := func(id statement.DeviceID, adoption fleet.Adoption) reason.Code {
		return fleettest.Refusal(f.Devices.Adopt(t.Context(), admin, id, adoption))
	}
	same(t, "attributes alone", []reason.Code{one("gw-1", fleet.Adoption{}), one("gw-2", fleet.Adoption{Attributes: map[string]string{"a": "b"}})},
		[]reason.Code{reason.WrongState, fleettest.Accepted})
	same(t, "their polls", []int{polls(revoked), polls(moved)}, []int{401, 403})

	same(t, "a token as an attribute", one("gw-1", fleet.Adoption{Token: tokenOf(1), Attributes: map[string]string{"url": "?t=" + tokenOf(1)}}), reason.BadRequest)
	one("gw-1", fleet.Adoption{Token: tokenOf(1)})
	one("gw-2", fleet.Adoption{})
	same(t, "their polls after an adoption each", []int{polls(revoked), polls(moved)}, []int{200, 200})
}

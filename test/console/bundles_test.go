package console_test

import (
	"net/http"
	"os"
	"path/filepath"

	"pawl/internal/fleet"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func bundlesAndNotes(v visit) {
	stored := func() fleet.Bundle { return fleettest.Get(v.fleet.Bundles.Get(v.Context(), fleettest.Admin, "2.0"))(v) }
	const notes = "Fixes <b>a leak</b>."

	v.open("/bundles")
	v.Click("Upload…")
	v.Fill("Release notes", notes)
	v.Attach("Bundle", "notes.txt", []byte("These are no bundle.\n"))
	v.Click("Upload")
	v.See("#upload", "not a RAUC bundle")
	v.checkLegible("a refused upload")
	v.Attach("Bundle", "update.raucb", fleettest.BundleFile(fleettest.Compatible, "2.0"))
	v.Click("Upload")
	v.See("#bundles", "update.raucb", "2.0", fleettest.Compatible, "plain")
	v.Click("Release notes")
	v.Click("Signer")
	v.See("#bundles", notes, "CN=SIMULATED signer")

	v.Follow("Edit notes")
	v.Fill("Release notes", "Mine")
	fleettest.Get(v.fleet.Bundles.SetNotes(v.Context(), fleettest.Admin, "2.0", fleet.NotesRequest{Notes: new("Theirs")}))(v)
	same(v, "a stale form", v.Follow("Save the notes"), http.StatusConflict)
	v.See("main", "Somebody else", "Theirs")
	v.checkLegible("notes edited by two")
	v.Follow("Save the notes")
	same(v, "the notes", stored().Notes, "Mine")

	v.fleet.Puppet("gw-1", nil)
	v.fleet.Launch("2.0", fleet.Spec{})
	rigtest.Must(v, os.Remove(filepath.Join(v.fleet.Options.Data, "bundles", string(stored().SHA256)+".raucb")))
	v.See("#bundles", "damaged", "copy is missing")
	same(v, "a damaged bundle is offered", v.Offers("Roll out"), false)
	v.Click("Release notes")
	v.Click("Signer")
	v.checkLegible("a damaged bundle")

	v.Click("Delete…")
	same(v, "deleting a bundle that is needed", v.Follow("Delete"), http.StatusConflict)
	v.See("main", "release-2.0, which is running, needs bundle 2.0")
	fleettest.Get(v.fleet.Campaigns.Cancel(v.Context(), fleettest.Admin, "release-2.0", fleet.Subset{}))(v)
	v.Click("Delete…")
	v.Follow("Delete")
	v.See("main", "You deleted 2.0", "No bundle yet")
	v.Follow("Deleted bundles")
	v.See("#bundles", "2.0", "Deleted", "by admin")
	v.checkLegible("a deleted bundle")
}

package plan

// checkPastGates fails for lasting work on install-check, after which RAUC may still refuse.
func (p *Plan) checkPastGates(e Effect, found *Findings) {
	if e.On == InstallCheck && e.Class.Ledgered() {
		found.fail(p.Errorf(e, "on", "RAUC checks min-bundle-version and the target slots after install-check, so the work may be done "+
			`for a bundle that is then refused: use "pre-install" or "post-install", which keeps the key`))
	}
}

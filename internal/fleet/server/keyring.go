package server

import (
	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/bundlefile"
	"pawl/internal/wire/reason"
)

// useKeyring reads the keyring once, so that a mistake shows at the start.
func (o *Options) useKeyring() error {
	if o.Keyring == "" {
		return nil
	}
	keyringFile, confFile := o.Keyring, o.RAUCConf
	o.Service.Keyring.Load = func() (*bundlefile.Keyring, error) { return readKeyring(keyringFile, confFile) }
	keyring, err := o.Service.Keyring.Load()
	if err != nil {
		return err
	}
	o.Service.Logger.Info("bundles are checked against the keyring", "file", keyringFile, "settings", keyring.String())
	if keyring.IgnoresCRLs() {
		o.Service.Logger.Warn("the keyring has a CRL, which neither devices nor the server check", "next", "set check-crl=true in "+confFile)
	}
	return nil
}

func readKeyring(keyringFile, confFile string) (keyring *bundlefile.Keyring, err error) {
	content, err := smallfile.Read(keyringFile, smallfile.Document)
	if err == nil {
		keyring, err = bundlefile.ParseKeyring(content)
	}
	if err != nil {
		return nil, reason.BadConfig.Because("the keyring %s: %v", keyringFile, err).Then("give the file that [keyring] names in the devices' system.conf")
	}
	if confFile == "" {
		return keyring, nil
	}
	if content, err = smallfile.Read(confFile, smallfile.Document); err == nil {
		err = keyring.Configure(confFile, content)
	}
	if err != nil {
		return nil, reason.BadConfig.Because("RAUC's settings in %s: %v", confFile, err).Then("give a copy of the devices' system.conf")
	}
	return keyring, nil
}

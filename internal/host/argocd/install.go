package argocd

import (
	"os"
	"path/filepath"
)

// Install copies the running program into dir. The image has no cp for an init container to use.
func Install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	// An init container can run again while the sidecar is running the old copy.
	target := filepath.Join(dir, "meshpatch")
	if err := os.WriteFile(target+".new", program, 0o755); err != nil {
		return err
	}
	return os.Rename(target+".new", target)
}

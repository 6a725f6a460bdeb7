package recalld

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// SocketPath is where the daemon listens: in home, RECALLD_HOME or the XDG data folder.
func SocketPath(home string) string {
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		data = expandUser("~/.local/share")
	}
	return filepath.Join(cmp.Or(chosenHome(home), filepath.Join(data, "recalld")), "recalld.sock")
}

// chosenHome is the folder that holds the whole store, or "" if none is named.
func chosenHome(home string) string {
	home = expandUser(cmp.Or(home, os.Getenv("RECALLD_HOME")))
	if absolute, err := filepath.Abs(home); home != "" && err == nil {
		return absolute
	}
	return home
}

func expandUser(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if home := os.Getenv("HOME"); home != "" {
		return home + path[1:]
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir + path[1:]
	}
	return path
}

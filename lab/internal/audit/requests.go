package audit

import (
	"context"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

func (a *audit) sendRequests(context.Context, *session.Session, *proxyconfig.Config) error {
	return nil
}

package sim

import (
	"bytes"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/service/record"
)

// auditExport checks the record as an auditor would, with nothing but the public key.
func (h *history) auditExport() {
	var export bytes.Buffer
	keeper := record.New(record.Config{Store: h.store, Keys: func() signing.Keys { return h.keys }})
	err := keeper.Export(h.ctx, &export)
	if err == nil {
		_, err = evidence.Verifier{Keys: h.keys.Verifiers(h.store.Origin())}.Verify(bytes.NewReader(export.Bytes()))
	}
	h.Export = export.Bytes()
	if err != nil {
		h.violatef("P7: the export does not verify: %v", err)
	}
}

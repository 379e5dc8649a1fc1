package sql

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// pgType describes how to convert between a PostgreSQL type and JSON. Values are sent as text in both directions, so
// that only the server parses and rounds them. The zero pgType is plain text.
type pgType struct {
	base  uint32
	array bool
}

// builtinTypes need no lookup in pg_type.
var builtinTypes = []uint32{
	pgtype.BoolOID, pgtype.ByteaOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID,
	pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID,
	pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.JSONOID, pgtype.JSONBOID,
	pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID,
}

// baseTypeQuery resolves each type through domains, and through one level of array, to its base type.
const baseTypeQuery = `WITH RECURSIVE chain (asked, base, listed, depth) AS (
	SELECT asked, asked, false, 0 FROM pg_catalog.unnest($1::oid[]) AS asked
	UNION ALL
	SELECT asked, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, listed OR typtype <> 'd', depth + 1
	FROM chain JOIN pg_catalog.pg_type ON oid = base
	WHERE typtype = 'd' OR typinput = 'pg_catalog.array_in'::regproc AND typdelim = ',' AND NOT listed
) SELECT asked, base, listed FROM chain ORDER BY depth`

// types returns the types of a statement's parameters and columns, by OID.
func (tx *postgresTx) types(ctx context.Context, described *pgconn.StatementDescription) (map[uint32]pgType, error) {
	oids, types := slices.Clone(described.ParamOIDs), map[uint32]pgType{}
	for _, field := range described.Fields {
		oids = append(oids, field.DataTypeOID)
	}
	var others []string
	for _, oid := range oids {
		types[oid] = pgType{base: oid}
		if !slices.Contains(builtinTypes, oid) {
			others = append(others, fmt.Sprint(oid))
		}
	}
	if others == nil {
		return types, nil
	}
	found := tx.ExecParams(ctx, baseTypeQuery, [][]byte{[]byte("{" + strings.Join(others, ",") + "}")}, nil, nil, nil).Read()
	for _, row := range found.Rows {
		asked, _ := strconv.ParseUint(string(row[0]), 10, 32)
		base, _ := strconv.ParseUint(string(row[1]), 10, 32)
		types[uint32(asked)] = pgType{uint32(base), string(row[2]) == "t"}
	}
	return types, found.Err
}

func (t pgType) isJSON() bool { return t.base == pgtype.JSONOID || t.base == pgtype.JSONBOID }

var quoteItem = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// encode returns a parameter as PostgreSQL text, or nil for NULL.
func (t pgType) encode(value any) ([]byte, error) {
	items, isList := value.([]any)
	switch text, isText := value.(string); {
	case value == nil:
		return nil, nil
	case t.array && !isList:
		return nil, errors.New("is an array, and takes a list")
	case t.array:
		return t.encodeArray(items)
	case t.isJSON():
		return canon.Bytes(value), nil
	case t.base == pgtype.ByteaOID:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !isText {
			return nil, errors.New("is bytea, and takes base64")
		}
		return hex.AppendEncode([]byte(`\x`), data), nil
	}
	return append([]byte{}, canon.Text(value)...), nil
}

func (t pgType) encodeArray(items []any) ([]byte, error) {
	encoded := make([]string, len(items))
	for i, item := range items {
		_, nested := item.([]any)
		inner := pgType{t.base, nested && !t.isJSON()}
		text, err := inner.encode(item)
		switch {
		case err != nil:
			return nil, err
		case text == nil:
			encoded[i] = "NULL"
		case inner.array:
			encoded[i] = string(text)
		default:
			encoded[i] = `"` + quoteItem.Replace(string(text)) + `"`
		}
	}
	return []byte("{" + strings.Join(encoded, ",") + "}"), nil
}

// decode converts a column's text to a JSON value. A type with no JSON equivalent stays as the server's text.
func (t pgType) decode(raw []byte) any {
	text := string(raw)
	switch {
	case raw == nil:
		return nil
	case t.array:
		return t.decodeArray(raw)
	}
	switch t.base {
	case pgtype.BoolOID:
		return text == "t"
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		return number(text)
	case pgtype.JSONOID, pgtype.JSONBOID:
		if value, err := canon.Parse(raw); err == nil {
			return value
		}
	case pgtype.ByteaOID:
		if data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
			return base64.StdEncoding.EncodeToString(data)
		}
	case pgtype.TimestampOID:
		return strings.Replace(text, " ", "T", 1)
	case pgtype.TimestamptzOID:
		for _, zone := range []string{"-07", "-07:00", "-07:00:00"} {
			if at, err := time.Parse(time.DateTime+zone, text); err == nil {
				return at.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	return text
}

// scanners pools pgtype maps, which cache their plans and are not safe for concurrent use.
var scanners = sync.Pool{New: func() any { return pgtype.NewMap() }}

func (t pgType) decodeArray(raw []byte) any {
	var array pgtype.Array[[]byte]
	scanner := scanners.Get().(*pgtype.Map)
	defer scanners.Put(scanner)
	if scanner.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, raw, &array) != nil {
		return string(raw)
	}
	items := make([]any, len(array.Elements))
	for i, item := range array.Elements {
		items[i] = pgType{base: t.base}.decode(item)
	}
	for d := len(array.Dims) - 1; d > 0; d-- {
		var outer []any
		for inner := range slices.Chunk(items, int(array.Dims[d].Length)) {
			outer = append(outer, inner)
		}
		items = outer
	}
	return items
}

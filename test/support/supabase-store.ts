/** The parts of Supabase Storage's schema that a report depends on, for the tests and the benchmark. */
export const SUPABASE_TABLES = `
  CREATE SCHEMA storage;
  CREATE TABLE storage.buckets (id text PRIMARY KEY, name text NOT NULL);
  CREATE TABLE storage.objects (
    id uuid DEFAULT gen_random_uuid(), bucket_id text, name text, created_at timestamptz DEFAULT now(),
    updated_at timestamptz DEFAULT now(), metadata jsonb, version text, owner_id text
  );
  ALTER TABLE storage.objects ENABLE ROW LEVEL SECURITY`;

export const SUPABASE_INDEXES = `
  CREATE INDEX by_bytes ON storage.objects (bucket_id, name COLLATE "C");
  ANALYZE storage.objects`;

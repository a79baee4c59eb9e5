# yaml-language-server: $schema=../stocktake.schema.json
# NooBaa, which keeps each bucket and object as a JSON document.
sources:
  noobaa:
    url: postgres://stocktake@localhost/nbcore
    passwordEnv: NOOBAA_DATABASE_PASSWORD
    buckets: |
      SELECT _id AS id, data ->> 'name' AS name, data ->> 'owner_account' AS owner
      FROM buckets WHERE data ->> 'deleted' IS NULL
    objects: |
      SELECT data ->> 'bucket' AS bucket_id, data ->> 'key' AS key,
        CASE WHEN (data ->> 'version_enabled')::boolean THEN 'nbver-' || (data ->> 'version_seq') END AS version_id,
        (data ->> 'version_past')::boolean IS NOT TRUE AS is_latest,
        (data ->> 'delete_marker')::boolean IS TRUE AS is_delete_marker,
        data ->> 'size' AS size, data ->> 'create_time' AS last_modified_date, data ->> 'etag' AS e_tag
      FROM objectmds
      -- Deleted objects and unfinished uploads have rows too.
      WHERE (data -> 'deleted' IS NULL OR data -> 'deleted' = 'null')
        AND (data -> 'upload_started' IS NULL OR data -> 'upload_started' = 'null')

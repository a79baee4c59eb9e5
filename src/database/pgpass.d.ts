declare module 'pgpass' {
  /** Looks a connection up in ~/.pgpass or PGPASSFILE. */
  export default function pgpass(connection: object, found: (password?: string) => void): void;
}
